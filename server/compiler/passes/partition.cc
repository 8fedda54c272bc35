// Inserts the copies between host memory and GPU memory. A function's arguments, and the results of
// the functions that it runs, may be in any memory. So they also go through copies, which do
// nothing to a tensor that is already in the right place.

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "graph/ir/rewriter.h"
#include "kernels/framework/attr_value.h"
#include "kernels/gpu/all_kernels.h"
#include "kernels/ops/all_ops.h"
#include "server/compiler/analysis/graph_queries.h"
#include "server/compiler/passes/passes.h"

namespace partita {
namespace {

// A memory space: a GPU's, or the host's if the pointer is null. An empty optional means any.
using Memory = std::optional<const Device*>;
constexpr Memory kHost = nullptr;

// Where a function's arguments are and where its results must be.
struct Boundary {
  std::vector<Memory> args;
  std::vector<Memory> results;
  // For each argument, the memory space that all its uses agree on, if there is one.
  std::vector<Memory> preferred;
};

// Says in which memory space a node needs each of its inputs.
class MemoryRequirements {
 public:
  MemoryRequirements(const Module& module, const Target& target,
                     const std::vector<Boundary>& boundaries)
      : module_(module), target_(target), boundaries_(boundaries) {}

  Memory HomeOf(const Node& node) const {
    return IsOnGpu(node) ? &target_.DeviceNamed(node.device) : kHost;
  }

  Memory OfInput(const Node& node, int input) const {
    const Port& port = node.operation->inputs[input];
    if (!IsPlain(port.dtype) || port.arg->is_host) return kHost;
    if (node.Is(kWhile)) {
      // A loop-invariant value is copied before the loop, or else every iteration would copy it.
      const Boundary& body = boundaries_[node.callees[1]];
      const bool stays =
          IsPassedThrough(module_.functions[node.callees[1]], Value::Argument(input));
      return stays ? body.preferred[input] : std::nullopt;
    }
    if (node.def().RunsFunctions()) return input == 0 && !node.Is(kCall) ? kHost : std::nullopt;
    if (node.Is(kReshapesInput) && input == 0) return std::nullopt;
    if (node.Is(kReadsOnlyShapes) && !node.Is(kInPlace)) return std::nullopt;
    const bool is_there =
        IsOnGpu(node) && !gpu::GpuKernels::Get().Find(*node.operation)->ReadsOnHost(port);
    return is_there ? HomeOf(node) : kHost;
  }

  std::vector<Memory> OfArguments(const Graph& graph) const {
    std::map<Value, std::set<const Device*>> wanted;
    for (int index = static_cast<int>(graph.nodes.size()) - 1; index >= 0; --index) {
      const Node& node = graph.nodes[index];
      if (node.Is(kReshapesInput)) wanted[node.inputs[0]].merge(wanted[{.node = index}]);
      for (int i = 0; i < std::ssize(node.inputs); ++i) {
        if (const Memory memory = OfInput(node, i)) wanted[node.inputs[i]].insert(*memory);
      }
    }
    std::vector<Memory> preferred(graph.arg_types.size());
    for (int i = 0; i < std::ssize(preferred); ++i) {
      const std::set<const Device*>& memories = wanted[Value::Argument(i)];
      if (memories.size() == 1) preferred[i] = *memories.begin();
    }
    return preferred;
  }

 private:
  const Module& module_;
  const Target& target_;
  const std::vector<Boundary>& boundaries_;
};

class Partitioner {
 public:
  Partitioner(const Graph& source, const MemoryRequirements& requirements, const Boundary& boundary)
      : source_(source), requirements_(requirements), boundary_(boundary), rewriter_(source) {}

  Graph Run() {
    for (int index = 0; index < std::ssize(source_.nodes); ++index) {
      Node node = rewriter_.Mapped(index);
      for (int i = 0; i < std::ssize(node.inputs); ++i)
        node.inputs[i] = Provide(node.inputs[i], requirements_.OfInput(node, i), node.origin);
      Memory memory = node.def().RunsFunctions() ? std::nullopt : requirements_.HomeOf(node);
      if (node.Is(kReshapesInput)) memory = MemoryOf(node.inputs[0]);
      rewriter_.Replace(index, Add(std::move(node), memory));
    }
    std::vector<Value> results;
    for (size_t i = 0; i < source_.results.size(); ++i) {
      const Value result = rewriter_.Map(source_.results[i]);
      const auto origin = result.is_argument() ? nullptr : graph().nodes[result.node].origin;
      results.push_back(Provide(result, boundary_.results[i], origin));
    }
    return rewriter_.Finish(std::move(results));
  }

 private:
  const Graph& graph() const { return rewriter_.graph(); }

  Memory MemoryOf(Value value) const {
    if (!IsPlain(graph().TypeOf(value))) return kHost;
    return value.is_argument() ? boundary_.args[value.index] : memories_[value.node];
  }

  std::vector<Value> Add(Node node, Memory memory) {
    memories_.push_back(memory);
    return rewriter_.Add(std::move(node));
  }

  // Returns the value in that memory space. A copy is named after the first node that needs it.
  Value Provide(Value value, Memory memory, std::shared_ptr<const Origin> user) {
    if (!memory || memory == MemoryOf(value)) return value;
    const auto [copy, is_new] = copies_.try_emplace({value, *memory});
    if (!is_new) return copy->second;
    Attrs attrs;
    attrs.Set("T", graph().TypeOf(value));
    Node node{.origin = std::make_shared<const Origin>(
                  Origin{.name = absl::StrCat("_copy_", copies_.size()),
                         .function = user != nullptr ? user->function : source_.name,
                         .call_site = std::move(user)}),
              .operation = std::make_shared<const Operation>(
                  Operation::Create(LoweredOps().Get("Copy"), attrs).value()),
              .device = memory == kHost ? "" : (*memory)->full_name,
              .inputs = {value}};
    if (const Shape* shape = KnownShape(graph(), value)) node.output_shapes = {*shape};
    return copy->second = Add(std::move(node), memory)[0];
  }

  const Graph& source_;
  const MemoryRequirements& requirements_;
  const Boundary& boundary_;
  Rewriter rewriter_;
  // For each node of the new graph, the memory space of its outputs.
  std::vector<Memory> memories_;
  std::map<std::pair<Value, const Device*>, Value> copies_;
};

DeviceSet FindGpus(const Module& module, const Target& target) {
  std::set<std::string_view> names;
  for (const Graph& graph : module.functions) {
    for (const Node& node : graph.nodes) {
      if (IsOnGpu(node)) names.insert(node.device);
    }
  }
  DeviceSet gpus = target.devices;
  std::erase_if(gpus, [&](const Device* device) { return !names.contains(device->full_name); });
  return gpus;
}

// Hoisted values are cached in the memory space in which the entry function uses them.
void PlaceHoistedResults(std::span<HoistedFunction> hoisted_functions,
                         std::vector<Boundary>& boundaries) {
  Boundary& entry = boundaries[0];
  size_t argument = entry.args.size();
  for (const HoistedFunction& hoisted_function : hoisted_functions)
    argument -= boundaries[hoisted_function.function].results.size();
  for (HoistedFunction& hoisted_function : hoisted_functions) {
    for (Memory& memory : boundaries[hoisted_function.function].results) {
      const Device* gpu = entry.preferred[argument].value_or(nullptr);
      memory = entry.args[argument++] = gpu;
      absl::StrAppend(&hoisted_function.fingerprint, gpu != nullptr ? gpu->full_name : "", ";");
    }
  }
}

}  // namespace

DeviceSet Partition(Module& module, std::span<HoistedFunction> hoisted_functions,
                    const Target& target) {
  if (!target.has_gpu()) return {};
  // Other passes may have assigned a GPU to nodes that have no kernel there, such as constants.
  for (Graph& graph : module.functions) {
    for (Node& node : graph.nodes) {
      if (IsOnGpu(node) && gpu::GpuKernels::Get().Find(*node.operation) == nullptr)
        node.device.clear();
    }
  }
  DeviceSet gpus = FindGpus(module, target);
  if (gpus.empty()) return gpus;

  std::vector<Boundary> boundaries;
  for (const Graph& graph : module.functions) {
    const Memory outside = boundaries.empty() ? kHost : std::nullopt;
    boundaries.push_back({.args = std::vector(graph.arg_types.size(), outside),
                          .results = std::vector(graph.results.size(), outside),
                          .preferred = std::vector<Memory>(graph.arg_types.size())});
  }
  const MemoryRequirements requirements(module, target, boundaries);
  // Callees come after their callers, so this order visits inner loops first.
  for (size_t index = module.functions.size(); index-- > 0;) {
    boundaries[index].preferred = requirements.OfArguments(module.functions[index]);
    for (const Node& node : module.functions[index].nodes) {
      if (node.Is(kWhile)) boundaries[node.callees[0]].results = {kHost};
    }
  }
  PlaceHoistedResults(hoisted_functions, boundaries);
  std::vector<Graph> functions;
  functions.reserve(module.functions.size());
  for (size_t index = 0; index < module.functions.size(); ++index)
    functions.push_back(
        Partitioner(module.functions[index], requirements, boundaries[index]).Run());
  module.functions = std::move(functions);
  return gpus;
}

}  // namespace partita
