#ifndef PARTITA_CLIENT_CPP_FUNCTION_H_
#define PARTITA_CLIENT_CPP_FUNCTION_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "client/cpp/concrete_function.h"

namespace partita::client {

// The untyped form of Function, which works like tf.function. It keeps one trace for each
// signature, which consists of the arrays' dtypes and shapes, the values of the other arguments,
// and the caller's device and variable scope.
//
// A signature's first trace may create variables. The body is then traced once more, and must not
// create any. Copies share the traces. Thread-safe.
class TracedFunction {
 public:
  explicit TracedFunction(std::function<Nest(const Nest&)> body, FunctionOptions options = {});

  absl::StatusOr<Nest> CallNested(const Nest& args) const;
  // Returns the trace for these arguments, whose arrays may come from Example.
  absl::StatusOr<ConcreteFunction> TraceNested(const Nest& args) const;

  // How many signatures it has been traced for.
  int64_t tracing_count() const;
  // The reasons for the last hundred retraces.
  std::vector<std::string> retrace_reasons() const;

 private:
  class Cache;

  std::shared_ptr<Cache> cache_;
};

// Returns a symbol that stands for any array of this spec, to get a trace without having data.
Array Example(TensorSpec spec);

// A TracedFunction with the types of a lambda. They may be any for which there are NestTraits.
//
//   Function scale([](Array x, int times) { return x * times; });
//   absl::StatusOr<Tensor> y = scale(Tensor::Of<float>({2}, {1, 2}), 3).value();
template <typename Signature>
class Function;

template <typename Result, typename... Args>
class Function<std::function<Result(Args...)>> : public TracedFunction {
 public:
  explicit Function(std::function<Result(Args...)> body, FunctionOptions options = {})
      : TracedFunction(
            [body = std::move(body)](const Nest& args) {
              return internal::Apply<std::decay_t<Args>...>(body, args);
            },
            std::move(options)) {}

  // An error is returned in the result's arrays, and fails the current trace if there is one. If
  // the body returns void, this returns a status. A vector or map is empty after an error, so use
  // Call for those.
  auto operator()(const std::decay_t<Args>&... args) const {
    const absl::StatusOr<Nest> result = CallNested(Nest::List({ToNest(args)...}));
    return internal::Unwrap<Result>(result.ok() ? *result : Array::Error(result.status()));
  }

  template <typename Given = Result>
    requires(!std::is_void_v<Given>)
  absl::StatusOr<Given> Call(const std::decay_t<Args>&... args) const {
    const absl::StatusOr<Nest> result = CallNested(Nest::List({ToNest(args)...}));
    if (!result.ok()) return result.status();
    return FromNest<Given>(*result);
  }

  absl::StatusOr<ConcreteFunction> Trace(const std::decay_t<Args>&... args) const {
    return TraceNested(Nest::List({ToNest(args)...}));
  }
};

template <typename Body>
Function(Body body, FunctionOptions = {}) -> Function<decltype(std::function(body))>;

// A function that is traced exactly once, and owns the resources that it made then.
struct WrappedFunction {
  ConcreteFunction function;
  std::vector<std::shared_ptr<Resource>> resources;
};

absl::StatusOr<WrappedFunction> WrapFunction(
    const std::function<Nest(const std::vector<Array>&)>& body, std::vector<TensorSpec> signature,
    const FunctionOptions& options = {});

}  // namespace partita::client

#endif  // PARTITA_CLIENT_CPP_FUNCTION_H_
