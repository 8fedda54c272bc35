#include "client/cpp/gradients.h"

#include "client/cpp/function.h"
#include "client/cpp/internal/trace.h"
#include "graph/autodiff/differentiator.h"
#include "graph/ir/formula.h"

namespace partita::client {
namespace {

using internal::Trace;

absl::StatusOr<std::vector<Array>> AddGradients(const Array& target,
                                                const std::vector<Source>& sources,
                                                const std::optional<Array>& seed) {
  RETURN_IF_ERROR(target.status());
  Trace* trace = Trace::Current();
  if (trace == nullptr)
    return FailedPrecondition("Gradients needs a trace; outside one, use Differentiate");
  if (!autodiff::kInexactTypes.contains(target.dtype()))
    return InvalidArgument("the target is ", target.dtype(), ", which has no gradient");
  std::vector<Array> values;
  for (const Source& source : sources) {
    RETURN_IF_ERROR(source.value.status());
    if (!autodiff::kInexactTypes.contains(source.spec.dtype))
      return InvalidArgument("source ", values.size(), " is ", source.spec.dtype,
                             ", which has no gradient");
    if (source.value.state().number)
      return InvalidArgument("source ", values.size(), " is a plain number; make it a Tensor");
    values.push_back(source.value);
  }
  const Array weights = internal::WithDType(seed.value_or(1), target.dtype());
  const Exprs found =
      trace->AddGradients(target, Op("BroadcastTo", {weights, Op("Shape", {target})}), values);
  RETURN_IF_ERROR(trace->status());
  std::vector<Array> gradients;
  for (size_t i = 0; i < sources.size(); ++i) {
    const TensorSpec& spec = sources[i].spec;
    const Expr gradient = found[i] ? found[i] : formula::Zeros(trace->Use(values[i]), spec.dtype);
    gradients.push_back(trace->Wrap(gradient, spec.shape));
  }
  return gradients;
}

}  // namespace

std::vector<Array> Gradients(const Array& target, const std::vector<Source>& sources,
                             const std::optional<Array>& seed) {
  absl::StatusOr<std::vector<Array>> gradients = AddGradients(target, sources, seed);
  if (gradients.ok()) return *std::move(gradients);
  return std::vector(sources.size(), Array::Error(gradients.status()));
}

ValueAndGradients Differentiate(const std::function<Array()>& compute,
                                const std::vector<Source>& sources) {
  if (Trace::Current() != nullptr) {
    const Array value = compute();
    return {.value = value, .gradients = Gradients(value, sources)};
  }
  const auto both = [&](const std::vector<Array>& /*none*/) {
    const auto [value, gradients] = Differentiate(compute, sources);
    return Nest::List({value, ToNest(gradients)});
  };
  const absl::StatusOr<WrappedFunction> wrapped = WrapFunction(both, {});
  const absl::StatusOr<Nest> results = wrapped.ok() ? wrapped->function.Call({}) : wrapped.status();
  if (results.ok()) return {.value = (*results)[0].array(), .gradients = (*results)[1].Flatten()};
  const Array error = Array::Error(results.status());
  return {.value = error, .gradients = std::vector(sources.size(), error)};
}

}  // namespace partita::client
