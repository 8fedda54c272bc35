#include "client/cpp/internal/traced.h"

namespace partita::client::internal {
namespace {

// A gradient function in a FunctionDefLibrary takes all inputs, including captures, and returns a
// gradient for each.
absl::StatusOr<Definition::Pointer> TraceGradient(const FunctionOptions& options,
                                                  const Traced& forward,
                                                  const std::vector<Array>& captures) {
  const std::shared_ptr<Trace> trace =
      Trace::Create(StemOf(options) + "_gradient", options.allowed_stateful_ops);
  const Trace::Scope scope(trace.get());
  const std::vector<Array> args = trace->AddArguments(forward.inputs);
  const std::vector<Array> captured = trace->AddArguments(SpecsOf(captures));
  std::vector<Array> gradients = options.gradient(args, trace->AddArguments(forward.outputs));
  RETURN_IF_ERROR(trace->status());
  if (gradients.size() != args.size())
    return InvalidArgument("it gives ", gradients.size(), " gradients for ", args.size(),
                           " arguments");
  for (size_t i = 0; i < args.size(); ++i) {
    if (gradients[i].ok() && gradients[i].dtype() != args[i].dtype())
      return InvalidArgument("gradient ", i, " is ", gradients[i].dtype(), ", not ",
                             args[i].dtype());
  }
  for (const Array& capture : captured) {
    if (capture.dtype() == DType::kResource)
      return InvalidArgument("the function captures a resource; pass its value as an argument");
    gradients.push_back(ZerosLike(capture));
  }
  ASSIGN_OR_RETURN(const Closure closure, trace->Finish(gradients));
  return closure.definition;
}

}  // namespace

std::string StemOf(const FunctionOptions& options) {
  return options.name.empty() ? "function" : options.name;
}

absl::StatusOr<std::shared_ptr<Traced>> FinishFunction(Trace& trace, std::vector<TensorSpec> inputs,
                                                       const Nest& results,
                                                       const FunctionOptions& options,
                                                       bool takes_name) {
  const std::vector<Array> outputs = results.Flatten();
  trace.Use(outputs);
  RETURN_IF_ERROR(trace.status());
  if (options.output_names.size() > outputs.size() || options.input_names.size() > inputs.size())
    return InvalidArgument("there are more names than arrays among its arguments or results");

  auto traced = std::make_shared<Traced>();
  traced->inputs = std::move(inputs);
  traced->outputs = SpecsOf(outputs);
  traced->results = results.Pack(std::vector<Array>(outputs.size()));
  traced->replaces = options.replace;
  traced->fresh_variables = trace.fresh_variables();
  ASSIGN_OR_RETURN(Closure initializer, trace.FinishInitializer());
  if (initializer.definition != nullptr) traced->initializers.push_back(std::move(initializer));

  absl::StatusOr<Definition::Pointer> gradient = nullptr;
  if (options.gradient) gradient = TraceGradient(options, *traced, trace.captures());
  RETURN_IF_ERROR(WithContext(gradient.status(), "its gradient function"));
  FunctionHeader header{.name = takes_name ? options.name : "",
                        .description = options.description,
                        .input_names = options.input_names,
                        .output_names = options.output_names};
  for (const Attr& attr : options.attributes) header.attrs.Set(attr.name, attr.value);
  ASSIGN_OR_RETURN(traced->function, trace.Finish(outputs, std::move(header), *gradient));
  return traced;
}

absl::StatusOr<std::shared_ptr<Traced>> TraceFunction(const std::function<Nest(const Nest&)>& body,
                                                      const Nest& args,
                                                      std::vector<TensorSpec> inputs,
                                                      const FunctionOptions& options,
                                                      bool takes_name) {
  const std::shared_ptr<Trace> trace = Trace::Create(
      StemOf(options),
      options.capture_by_value ? std::optional(options.allowed_stateful_ops) : std::nullopt);
  const Trace::Scope scope(trace.get());
  const Nest results = body(args.Pack(trace->AddArguments(inputs)));
  absl::StatusOr<std::shared_ptr<Traced>> traced =
      FinishFunction(*trace, std::move(inputs), results, options, takes_name);
  RETURN_IF_ERROR(WithContext(traced.status(), "tracing '", StemOf(options), "'"));
  return traced;
}

}  // namespace partita::client::internal
