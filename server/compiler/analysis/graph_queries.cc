#include "server/compiler/analysis/graph_queries.h"

#include <algorithm>

#include "kernels/framework/attr_value.h"
#include "kernels/framework/op_role.h"

namespace partita {
namespace {

std::string ConstantKey(const Tensor& value) {
  constexpr size_t kMaxComparedBytes = 256;
  const std::string form = absl::StrCat(value.dtype(), value.shape());
  if (IsPlain(value.dtype()) && value.byte_size() <= kMaxComparedBytes)
    return absl::StrCat(form, "=", value.bytes());
  const void* target = TargetOf(value);
  return absl::StrCat(form, "@", absl::Hex(target != nullptr ? target : value.data()));
}

// Caching a result that is far larger than its inputs costs more than it saves.
bool IsWorthKeeping(const Graph& graph, const Node& node) {
  constexpr int64_t kFreeElements = 1 << 16;
  int64_t allowance = kFreeElements;
  for (const Value input : node.inputs)
    allowance = SaturatingAdd(allowance, KnownShape(graph, input)->num_elements());
  const auto fits = [&](const std::optional<Shape>& shape) {
    return shape && shape->num_elements() <= allowance;
  };
  return node.Is(OpRole::kPrepareWeights) || std::ranges::all_of(node.output_shapes, fits);
}

}  // namespace

const Shape* KnownShape(const Graph& graph, Value value) {
  if (const Tensor* constant = graph.ConstantOf(value)) return &constant->shape();
  using Shapes = std::span<const std::optional<Shape>>;
  const Shapes shapes = value.is_argument() ? Shapes(graph.arg_shapes)
                                            : Shapes(graph.nodes[value.node].output_shapes);
  if (shapes.empty()) return nullptr;
  const std::optional<Shape>& shape = shapes[value.index];
  return shape ? &*shape : nullptr;
}

bool IsStatic(const Graph& graph, const Node& node) {
  if (node.Is(kStateful) || node.def().RunsFunctions() || node.inputs.empty() ||
      node.output_shapes.empty())
    return false;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Port& port = node.operation->inputs[i];
    const Shape* shape = KnownShape(graph, node.inputs[i]);
    if (shape == nullptr || !IsPlain(port.dtype)) return false;
    if (port.arg->is_host ? graph.ConstantOf(node.inputs[i]) == nullptr
                          : shape->num_elements() == 0)
      return false;
  }
  for (int i = 0; i < node.num_outputs(); ++i) {
    const std::optional<Shape>& shape = node.output_shapes[i];
    if (!shape || shape->num_elements() == 0 || !IsPlain(node.operation->outputs[i].dtype))
      return false;
  }
  return true;
}

bool CannotFail(const Graph& graph, const Node& node) {
  // The shape of a read is known only if the variable has a value of the right dtype.
  if (node.Is(kReadsWholeVariable)) return !node.output_shapes.empty() && node.output_shapes[0];
  if (!IsStatic(graph, node)) return false;
  if (node.Is(kMayFailOnIntegers)) return kFloatTypes.contains(node.operation->inputs[0].dtype);
  return node.Is(kReshapesInput) || node.Is(kElementwise) || !node.Is(OpRole::kNone);
}

bool IsIndexArithmetic(const Node& node) {
  const auto counts = [](const Port& port) {
    return (kIntegerTypes | DTypeSet{DType::kBool, DType::kResource}).contains(port.dtype);
  };
  return std::ranges::all_of(node.operation->inputs, counts) &&
         std::ranges::all_of(node.operation->outputs, counts);
}

bool IsOnGpu(const Node& node) { return node.device.find("/device:GPU:") != std::string::npos; }

std::vector<int> CountUses(const Graph& graph) {
  std::vector<int> uses(graph.nodes.size());
  const auto count = [&](const std::vector<Value>& values) {
    for (const Value value : values) {
      if (!value.is_argument()) ++uses[value.node];
    }
  };
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    count(graph.nodes[index].inputs);
    uses[index] += graph.nodes[index].must_run ? 1 : 0;
  }
  count(graph.results);
  return uses;
}

std::string ComputationKey(const Node& node) {
  if (node.Is(kConstant)) return ConstantKey(node.attrs().TensorAttr("value"));
  if (node.def().RunsFunctions() || node.operation->fused != nullptr || HoldsTensor(node.attrs()))
    return "";
  return absl::StrCat(node.def().name, node.attrs().ToString(), node.device);
}

std::vector<bool> FindCallInvariantNodes(const Graph& entry, const KnownVariables& variables) {
  std::vector<bool> is_invariant(entry.nodes.size());
  const auto is_invariant_value = [&](Value value) {
    return !value.is_argument() && is_invariant[value.node];
  };
  const auto is_unknown_handle = [&](Value value) {
    return entry.TypeOf(value) == DType::kResource &&
           variables.Of(entry, value) == KnownVariables::kUnknown;
  };
  bool may_all_have_changed = false;
  for (size_t index = 0; index < entry.nodes.size(); ++index) {
    const Node& node = entry.nodes[index];
    if (const EffectScope writes = variables.effects().Of(node).writes;
        writes != EffectScope::kNone) {
      may_all_have_changed |= !variables.are_distinct() || writes == EffectScope::kAny ||
                              std::ranges::any_of(node.inputs, is_unknown_handle);
    } else if (node.Is(kReadsWholeVariable)) {
      const int variable = variables.Of(entry, node.inputs[0]);
      is_invariant[index] = !may_all_have_changed && CannotFail(entry, node) &&
                            variable != KnownVariables::kUnknown && !variables.IsWritten(variable);
    } else {
      is_invariant[index] =
          node.Is(kConstant) ||
          (!node.must_run && std::ranges::all_of(node.inputs, is_invariant_value) &&
           IsStatic(entry, node) && IsWorthKeeping(entry, node) && !ComputationKey(node).empty());
    }
  }
  return is_invariant;
}

std::vector<bool> FindLoopInvariantNodes(const Graph& condition, const Graph& body,
                                         const KnownVariables& variables) {
  const bool writes = variables.effects().MayWrite(condition) || variables.effects().MayWrite(body);
  std::vector<bool> is_invariant(body.nodes.size());
  const auto is_invariant_value = [&](Value value) {
    return value.is_argument() ? IsPassedThrough(body, value) : is_invariant[value.node];
  };
  for (size_t index = 0; index < body.nodes.size(); ++index) {
    const Node& node = body.nodes[index];
    is_invariant[index] =
        node.Is(kConstant) ||
        (std::ranges::all_of(node.inputs, is_invariant_value) && CannotFail(body, node) &&
         (node.Is(kReadsWholeVariable) ? !writes : IsWorthKeeping(body, node)));
  }
  return is_invariant;
}

}  // namespace partita
