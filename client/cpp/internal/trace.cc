#include "client/cpp/internal/trace.h"

#include <algorithm>

#include "client/cpp/internal/shape_inference.h"
#include "client/cpp/scopes.h"
#include "graph/ir/prune.h"

namespace partita::client::internal {
namespace {

thread_local Trace* current_trace = nullptr;
thread_local ErrorWatch* current_watch = nullptr;

std::vector<Trace*>& OpenTraces() {
  thread_local std::vector<Trace*> traces;
  return traces;
}

}  // namespace

ErrorWatch::ErrorWatch() : outer_(std::exchange(current_watch, this)) {}

ErrorWatch::~ErrorWatch() { current_watch = outer_; }

void ErrorWatch::Report(const absl::Status& status) {
  if (current_trace != nullptr) {
    current_trace->Fail(status);
  } else if (current_watch != nullptr) {
    current_watch->status_.Update(status);
  }
}

Trace::Scope::Scope(Trace* trace) : trace_(trace), outer_(std::exchange(current_trace, trace)) {
  if (trace != nullptr) OpenTraces().push_back(trace);
}

Trace::Scope::~Scope() {
  std::erase(OpenTraces(), trace_);
  current_trace = outer_;
}

Trace* Trace::Current() { return current_trace; }

std::shared_ptr<Trace> Trace::Create(std::string name,
                                     std::optional<std::set<std::string>> allowed_stateful_ops) {
  return std::shared_ptr<Trace>(new Trace(std::move(name), std::move(allowed_stateful_ops)));
}

Trace::Trace(std::string name, std::optional<std::set<std::string>> allowed_stateful_ops)
    : builder_({.name = std::move(name)}), allowed_stateful_ops_(std::move(allowed_stateful_ops)) {}

bool Trace::IsOpen() const { return std::ranges::count(OpenTraces(), this) > 0; }

std::vector<Array> Trace::AddArguments(std::span<const TensorSpec> specs) {
  std::vector<Array> args;
  for (const TensorSpec& spec : specs) {
    if (spec.dtype == DType::kInvalid) Fail(InvalidArgument("an argument has no dtype"));
    hints_.push_back({.shape = spec.shape});
    args.push_back(Wrap(builder_.AddArgument(spec.dtype), spec.shape));
  }
  return args;
}

Array Trace::Wrap(Expr expr, PartialShape shape) {
  if (!status().ok()) return Array::Error(status());
  return Array(
      std::make_shared<const ArrayState>(ArrayState{.spec = {expr.dtype(), std::move(shape)},
                                                    .trace = shared_from_this(),
                                                    .symbol = expr.value()}));
}

absl::StatusOr<std::vector<Array>> Trace::AddOp(std::string_view op, std::span<const Array> inputs,
                                                const Attrs& attrs) {
  const Exprs operands = Use(inputs);
  builder_.SetOrigin({.name = std::string(op)}, DeviceScope::Current());
  const Exprs outputs = builder_.Add(op, operands, attrs).all();
  RETURN_IF_ERROR(status());
  const Node& node = builder_.graph().nodes.back();
  if (node.def().RunsFunctions() || node.Is(kPlaceholder))
    return InvalidArgument(op, " comes from Function, Cond, While or GraphScope, not from Op");
  absl::StatusOr<std::vector<PartialShape>> shapes = InferShapes(*node.operation, inputs);
  RETURN_IF_ERROR(WithContext(shapes.status(), op));
  std::vector<Array> results;
  results.reserve(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) results.push_back(Wrap(outputs[i], (*shapes)[i]));
  return results;
}

absl::StatusOr<std::vector<Array>> Trace::AddCaller(std::string_view op,
                                                    std::span<const Array> inputs,
                                                    const std::vector<Definition::Pointer>& callees,
                                                    std::span<const TensorSpec> results) {
  const Exprs operands = Use(inputs);
  std::vector<int> indices;
  indices.reserve(callees.size());
  for (const Definition::Pointer& callee : callees) indices.push_back(functions_.Import(callee));
  std::vector<DType> dtypes;
  for (const TensorSpec& result : results) dtypes.push_back(result.dtype);
  builder_.SetOrigin({.name = callees.back()->graph.name}, DeviceScope::Current());
  const Outputs outputs = builder_.AddCaller(op, operands, std::move(indices), std::move(dtypes));
  RETURN_IF_ERROR(status());
  std::vector<Array> arrays;
  arrays.reserve(results.size());
  for (int i = 0; i < std::ssize(results); ++i)
    arrays.push_back(Wrap(outputs[i], results[i].shape));
  return arrays;
}

Exprs Trace::AddGradients(const Array& target, const Array& seed, std::span<const Array> sources) {
  const Exprs targets = {Use(target)};
  const Exprs seeds = {Use(seed)};
  return differentiator_.Backpropagate(builder_, targets, seeds, Use(sources));
}

void Trace::MarkInitializer() {
  if (status().ok()) initializers_.insert(static_cast<int>(builder_.graph().nodes.size()) - 1);
}

void Trace::AddInitializer(const Closure& initializer, std::span<const Array> args) {
  if (initializer.definition == nullptr) return;
  std::vector<Array> inputs(args.begin(), args.end());
  inputs.insert(inputs.end(), initializer.captures.begin(), initializer.captures.end());
  Fail(AddCaller("StatefulPartitionedCall", inputs, {initializer.definition}, {}).status());
  MarkInitializer();
}

void Trace::NoteFreshVariable(const std::string& place) {
  for (Trace* trace : OpenTraces()) trace->fresh_variables_.push_back(place);
}

absl::StatusOr<bool> Trace::HasEffect(const Node& node) {
  for (const int callee : node.callees) {
    ASSIGN_OR_RETURN(const Definition::Pointer definition, functions_.DefinitionOf(callee));
    if (definition->has_effect) return true;
  }
  return node.callees.empty() && node.Is(kHasEffect);
}

absl::StatusOr<Closure> Trace::Define(std::vector<Value> results, const std::set<int>& roots,
                                      FunctionHeader header, Definition::Pointer gradient) {
  builder_.graph().results = std::move(results);
  Graph graph = Prune(builder_.graph(), [&](int node) { return roots.contains(node); });
  header.input_hints = hints_;
  const auto callee = [this](int index) { return functions_.DefinitionOf(index); };
  ASSIGN_OR_RETURN(
      Definition::Pointer definition,
      Definition::Create(std::move(graph), std::move(header), std::move(gradient), callee));
  return Closure{.definition = std::move(definition), .captures = captures_};
}

absl::StatusOr<Closure> Trace::Finish(std::span<const Array> results, FunctionHeader header,
                                      Definition::Pointer gradient) {
  const Exprs outputs = Use(results);
  RETURN_IF_ERROR(status());
  std::set<int> effects;
  for (int index = 0; index < std::ssize(builder_.graph().nodes); ++index) {
    ASSIGN_OR_RETURN(const bool has_effect, HasEffect(builder_.graph().nodes[index]));
    if (has_effect && !initializers_.contains(index)) effects.insert(index);
  }
  return Define(ValuesOf(outputs), effects, std::move(header), std::move(gradient));
}

absl::StatusOr<Closure> Trace::FinishInitializer() {
  RETURN_IF_ERROR(status());
  if (initializers_.empty()) return Closure();
  return Define({}, initializers_, {}, nullptr);
}

}  // namespace partita::client::internal
