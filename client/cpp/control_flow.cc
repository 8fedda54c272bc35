#include "client/cpp/control_flow.h"

#include "client/cpp/internal/signature.h"
#include "client/cpp/internal/trace.h"
#include "kernels/framework/branch_condition.h"

namespace partita::client::internal {
namespace {

using Body = std::function<Nest(const Nest&)>;

// A branch, or a loop's condition or body.
struct Part {
  std::shared_ptr<Trace> trace;
  Nest results;
};

// Traces one part. It first captures all that `sibling` has captured, if there is one, so that both
// take the same inputs. The enclosing trace initialises the variables that it makes, from `args`.
absl::StatusOr<Part> TracePart(std::string name, const Body& body, const Nest& args,
                               std::span<const TensorSpec> specs, const Part* sibling) {
  Part part{.trace = Trace::Create(std::move(name))};
  {
    const Trace::Scope scope(part.trace.get());
    const std::vector<Array> symbols = part.trace->AddArguments(specs);
    if (sibling != nullptr) part.trace->Use(sibling->trace->captures());
    part.results = body(args.Pack(symbols));
    part.trace->Use(part.results.Flatten());
  }
  ASSIGN_OR_RETURN(const Closure initializer, part.trace->FinishInitializer());
  Trace::Current()->AddInitializer(initializer, args.Flatten());
  if (sibling != nullptr) sibling->trace->Use(part.trace->captures());
  return part;
}

// Returns specs that cover both structures, which may differ only in their shapes.
absl::StatusOr<std::vector<TensorSpec>> Unify(const Nest& one, const Nest& other) {
  if (const std::string difference = Signature(one).Difference(Signature(other), Shapes::kIgnore);
      !difference.empty())
    return InvalidArgument(difference);
  std::vector<TensorSpec> specs = SpecsOf(one.Flatten());
  const std::vector<Array> others = other.Flatten();
  for (size_t i = 0; i < specs.size(); ++i) specs[i] = specs[i].Relaxed(others[i].shape());
  return specs;
}

absl::StatusOr<bool> Decide(const Array& condition) {
  ASSIGN_OR_RETURN(const Tensor value, condition.value());
  if (value.rank() != 0)
    return InvalidArgument("a condition must be a scalar, not ", value.shape());
  return IsTrue(value);
}

absl::Status CheckScalar(const Array& condition) {
  if (condition.shape().dims().empty()) return condition.status();
  return InvalidArgument("a condition must be a scalar, not ", condition.shape());
}

absl::StatusOr<Nest> TraceCond(const Array& condition, const Body& then_branch,
                               const Body& else_branch) {
  RETURN_IF_ERROR(CheckScalar(condition));
  ASSIGN_OR_RETURN(const Part first, TracePart("then", then_branch, {}, {}, nullptr));
  ASSIGN_OR_RETURN(const Part second, TracePart("else", else_branch, {}, {}, &first));
  const absl::StatusOr<std::vector<TensorSpec>> specs = Unify(first.results, second.results);
  RETURN_IF_ERROR(WithContext(specs.status(), "the branches' results differ"));
  ASSIGN_OR_RETURN(const Closure then_closure, first.trace->Finish(first.results.Flatten()));
  ASSIGN_OR_RETURN(const Closure else_closure, second.trace->Finish(second.results.Flatten()));
  std::vector<Array> inputs = then_closure.captures;
  inputs.insert(inputs.begin(), condition);
  ASSIGN_OR_RETURN(const std::vector<Array> outputs,
                   Trace::Current()->AddCaller(
                       "If", inputs, {then_closure.definition, else_closure.definition}, *specs));
  return first.results.Pack(outputs);
}

absl::StatusOr<Part> TraceBody(const Body& body, const Nest& initial_values,
                               std::vector<TensorSpec>& specs) {
  while (true) {
    ASSIGN_OR_RETURN(Part part, TracePart("body", body, initial_values, specs, nullptr));
    const absl::StatusOr<std::vector<TensorSpec>> next = Unify(initial_values, part.results);
    RETURN_IF_ERROR(WithContext(next.status(), "the loop's body changes its values"));
    const std::vector<TensorSpec> traced = specs;
    for (size_t i = 0; i < specs.size(); ++i) specs[i] = specs[i].Relaxed((*next)[i].shape);
    if (specs == traced) return part;
  }
}

absl::StatusOr<Nest> TraceWhile(const Body& condition, const Body& body,
                                const Nest& initial_values) {
  RETURN_IF_ERROR(initial_values.status());
  std::vector<Array> inputs = initial_values.Flatten();
  std::vector<TensorSpec> specs = SpecsOf(inputs);
  ASSIGN_OR_RETURN(const Part step, TraceBody(body, initial_values, specs));
  ASSIGN_OR_RETURN(const Part test,
                   TracePart("condition", condition, initial_values, specs, &step));
  RETURN_IF_ERROR(CheckScalar(test.results.array()));

  // Captures become loop-carried values that the body passes on unchanged.
  const std::vector<Array> captures = step.trace->captures();
  std::vector<Array> next = step.results.Flatten();
  next.insert(next.end(), captures.begin(), captures.end());
  inputs.insert(inputs.end(), captures.begin(), captures.end());
  ASSIGN_OR_RETURN(const Closure test_closure, test.trace->Finish(test.results.Flatten()));
  ASSIGN_OR_RETURN(const Closure step_closure, step.trace->Finish(next));
  ASSIGN_OR_RETURN(const std::vector<Array> outputs,
                   Trace::Current()->AddCaller(
                       "While", inputs, {test_closure.definition, step_closure.definition}, specs));
  return initial_values.Pack(outputs);
}

absl::StatusOr<Nest> RunWhile(const Body& condition, const Body& body, Nest values) {
  while (true) {
    RETURN_IF_ERROR(values.status());
    ASSIGN_OR_RETURN(const bool goes_on, Decide(condition(values).array()));
    if (!goes_on) return values;
    values = body(values);
  }
}

Nest OrError(absl::StatusOr<Nest> result) {
  return result.ok() ? *std::move(result) : Array::Error(result.status());
}

}  // namespace

Nest Cond(const Array& condition, const std::function<Nest()>& then_branch,
          const std::function<Nest()>& else_branch) {
  if (Trace::Current() != nullptr) {
    return OrError(TraceCond(
        condition, [&](const Nest&) { return then_branch(); },
        [&](const Nest&) { return else_branch(); }));
  }
  const absl::StatusOr<bool> holds = Decide(condition);
  if (!holds.ok()) return Array::Error(holds.status());
  return *holds ? then_branch() : else_branch();
}

Nest While(const Body& condition, const Body& body, const Nest& initial_values) {
  return OrError(Trace::Current() != nullptr ? TraceWhile(condition, body, initial_values)
                                             : RunWhile(condition, body, initial_values));
}

}  // namespace partita::client::internal
