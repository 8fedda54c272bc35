#include "graph/link/instantiator.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "graph/ir/builder.h"
#include "graph/ir/node_errors.h"
#include "graph/link/counted_loop.h"
#include "graph/link/module_linker.h"
#include "kernels/framework/attr_value.h"
#include "kernels/ops/all_ops.h"

namespace partita {
namespace {

// A function with attributes can ask for ever new instances of itself.
constexpr size_t kMaxInstances = 100'000;
constexpr size_t kMaxKeyBytes = 4096;
constexpr int kMaxKernelDepth = 16;

absl::Status CheckTypes(const Instance& instance, std::string_view side,
                        const std::vector<Port>& declared, std::span<const DType> wanted) {
  if (std::ranges::equal(declared, wanted, {}, &Port::dtype)) return absl::OkStatus();
  return InvalidArgument("function '", instance.function->name(), "' has ", side, " (",
                         absl::StrJoin(DTypesOf(declared), ", "), "), but the node needs (",
                         absl::StrJoin(wanted, ", "), ")");
}

// Returns advice for the error message, if the op is unsupported on purpose.
std::string_view AdviceOn(std::string_view op) {
  if (absl::StrContains(op, "PyFunc")) return "; it needs the client's Python";
  if (absl::StrContains(op, "Queue")) return "; queues are not supported, so feed the data";
  if (op == "XlaCallModule") return "; it holds StableHLO, so export with TensorFlow's own ops";
  if (op == "_Recv" || op == "_HostRecv") {
    return "; the daemon fetches nothing from a client or between parts of a function, so call the "
           "function, and make its tensors and variables, within one `with tf.device(...)` of the "
           "daemon";
  }
  return "";
}

}  // namespace

absl::StatusOr<Instance> Instance::Create(const StoredFunction& function, const Attrs& attrs) {
  RETURN_IF_ERROR(WithContext(function.signature_status, "function '", function.name(), "'"));
  absl::StatusOr<Operation> signature = Operation::Create(function.signature, attrs);
  RETURN_IF_ERROR(WithContext(signature.status(), "function '", function.name(), "'"));
  return Instance{.function = &function,
                  .attrs = std::move(signature->attrs),
                  .inputs = std::move(signature->inputs),
                  .outputs = std::move(signature->outputs)};
}

const StoredFunction* Instantiator::FindFunction(std::string_view name) const {
  const auto found = library_.find(name);
  return found == library_.end() ? nullptr : found->second.get();
}

int Instantiator::AddFunction(Graph graph) {
  instances_.push_back({.made = std::move(graph)});
  return static_cast<int>(instances_.size());
}

absl::StatusOr<int> Instantiator::Request(const FunctionRef& function) {
  const StoredFunction* stored = FindFunction(function.name);
  if (stored == nullptr) return NotFound("there is no function '", function.name, "'");
  ASSIGN_OR_RETURN(Instance instance, Instance::Create(*stored, function.attrs));
  const std::string attrs_text = instance.attrs.ToString();
  if (attrs_text.size() > kMaxKeyBytes || instances_.size() >= kMaxInstances) {
    return ResourceExhausted("function '", function.name,
                             "' is needed with too many or too large attributes");
  }
  const int next = static_cast<int>(instances_.size()) + 1;
  // The text shows only the start of a tensor, so such instances are not shared.
  const std::string key =
      absl::StrCat(attrs_text, "\n", HoldsTensor(instance.attrs) ? next : 0, "\n", function.name);
  const auto [entry, is_new] = index_by_key_.emplace(key, next);
  if (is_new) instances_.push_back(std::move(instance));
  return entry->second;
}

absl::StatusOr<std::shared_ptr<const LinkedFunction>> Instantiator::LinkForKernel(
    const FunctionRef& function) {
  const StoredFunction* stored = FindFunction(function.name);
  if (stored == nullptr) return NotFound("there is no function '", function.name, "'");
  if (!stored->signature.attrs.empty())
    return Unimplemented("function '", function.name,
                         "' has attributes, so a dataset cannot call it");
  const auto [entry, is_new] = kernel_functions_->try_emplace(
      function.name, ResourceExhausted("the functions of datasets are nested more than ",
                                       kMaxKernelDepth, " deep"));
  if (!is_new || kernel_depth_ == kMaxKernelDepth) return entry->second;
  Instantiator inner(library_, allocator_);
  inner.kernel_functions_ = kernel_functions_;
  inner.kernel_depth_ = kernel_depth_ + 1;
  absl::StatusOr<Module> module = LinkModule(*stored, inner);
  if (!module.ok()) return entry->second = module.status();
  auto linked = std::make_shared<LinkedFunction>();
  linked->module = *std::move(module);
  return entry->second = std::move(linked);
}

// If `outputs` is null, the function is a loop's condition, and returns one tensor of any dtype.
absl::StatusOr<int> Instantiator::Request(const FunctionRef& function,
                                          std::span<const DType> inputs,
                                          const std::vector<DType>* outputs) {
  ASSIGN_OR_RETURN(const int index, Request(function));
  const Instance& instance = instances_[index - 1];
  RETURN_IF_ERROR(CheckTypes(instance, "inputs", instance.inputs, inputs));
  if (outputs != nullptr) {
    RETURN_IF_ERROR(CheckTypes(instance, "outputs", instance.outputs, *outputs));
  } else if (instance.outputs.size() != 1) {
    return InvalidArgument("condition '", function.name, "' must have one output, not ",
                           instance.outputs.size());
  }
  return index;
}

absl::StatusOr<int> Instantiator::RequestCountedLoop(const Operation& operation,
                                                     const Origin& origin) {
  const std::vector<DType>& types = operation.attrs.Types("T");
  std::vector<DType> inputs = types;
  inputs.insert(inputs.begin(), DType::kInt32);
  ASSIGN_OR_RETURN(const int body,
                   Request(*operation.attrs.Find("body")->As<FunctionRef>(), inputs, &types));
  return AddCountedLoop(body, types, origin,
                        [this](Graph graph) { return AddFunction(std::move(graph)); });
}

// The function to differentiate is a graph of one node, which is the op that `f` names or else a
// call of the function that it names.
absl::StatusOr<int> Instantiator::RequestGradient(const Operation& operation,
                                                  const Origin& origin) {
  const FunctionRef& function = *operation.attrs.Find("f")->As<FunctionRef>();
  GraphBuilder builder({.name = function.name});
  builder.SetOrigin({.name = function.name, .function = origin.function}, "");
  Exprs results;
  if (const OpDef* def = AllOps().Find(function.name); def && !def->RunsFunctions()) {
    ASSIGN_OR_RETURN(const Operation forward, Operation::Create(*def, function.attrs));
    if (def->Is(kStateful) || def->Is(kConstant))
      return InvalidArgument(def->name, " has no gradient");
    results =
        builder.Add(def->name, builder.AddArguments(DTypesOf(forward.inputs)), forward.attrs).all();
  } else {
    ASSIGN_OR_RETURN(const int callee, Request(function));
    const Instance& instance = instances_[callee - 1];
    const Exprs args = builder.AddArguments(DTypesOf(instance.inputs));
    results =
        builder.AddCaller("StatefulPartitionedCall", args, {callee}, DTypesOf(instance.outputs))
            .all();
  }
  ASSIGN_OR_RETURN(Graph forward, builder.Finish(results));
  const int index = AddFunction(std::move(forward));
  instances_.back().gradient_node = Node{.origin = std::make_shared<const Origin>(origin),
                                         .operation = std::make_shared<const Operation>(operation)};
  return index;
}

absl::StatusOr<std::vector<int>> Instantiator::RequestCallees(const Operation& operation,
                                                              const Origin& origin) {
  const OpDef& def = *operation.def;
  // For and SymbolicGradient become calls of a generated function.
  if (def.name == "For" || def.name == "SymbolicGradient") {
    ASSIGN_OR_RETURN(const int callee, def.name == "For" ? RequestCountedLoop(operation, origin)
                                                         : RequestGradient(operation, origin));
    return std::vector{callee};
  }
  const std::vector<DType> input_types = DTypesOf(operation.inputs);
  const std::vector<DType> output_types = DTypesOf(operation.outputs);
  const bool has_selector = def.Is(kIf) || def.Is(kCase);
  const std::span<const DType> args = std::span(input_types).subspan(has_selector ? 1 : 0);

  // An op's definition lists its function attributes in the order of Node::callees.
  std::vector<int> callees;
  for (const AttrDef& attr : def.attrs) {
    const AttrValue& value = *operation.attrs.Find(attr.name);
    std::span<const FunctionRef> functions;
    if (const auto* one = value.As<FunctionRef>()) functions = {one, 1};
    if (const auto* list = value.As<std::vector<FunctionRef>>()) functions = *list;
    for (const FunctionRef& function : functions) {
      const bool is_condition = def.Is(kWhile) && callees.empty();
      ASSIGN_OR_RETURN(const int callee,
                       Request(function, args, is_condition ? nullptr : &output_types));
      callees.push_back(callee);
    }
  }
  return callees;
}

void Instantiator::ReportMissingOp(const std::string& op, const Origin& origin) {
  MissingOp& missing = missing_[op];
  if (missing.count++ == 0) missing.first = origin;
}

void Instantiator::SearchFunctionsOf(const StoredNode& node) {
  for (const std::string& name : node.function_names())
    Request(FunctionRef{.name = name}).IgnoreError();
}

absl::Status Instantiator::status() const {
  if (missing_.empty()) return first_fault_;
  std::vector<std::string> items;
  for (const auto& [op, missing] : missing_) {
    std::string& item = items.emplace_back(absl::StrCat(op, " (node '", missing.first.name, "'"));
    if (!missing.first.function.empty())
      absl::StrAppend(&item, " in function '", missing.first.function, "'");
    if (missing.count > 1) absl::StrAppend(&item, " and ", missing.count - 1, " more");
    absl::StrAppend(&item, AdviceOn(op), ")");
  }
  return WithOutermostNode(Unimplemented("no such op or function: ", absl::StrJoin(items, ", ")),
                           missing_.begin()->second.first);
}

}  // namespace partita
