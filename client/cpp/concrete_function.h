#ifndef PARTITA_CLIENT_CPP_CONCRETE_FUNCTION_H_
#define PARTITA_CLIENT_CPP_CONCRETE_FUNCTION_H_

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "client/cpp/ops.h"
#include "client/cpp/resource.h"

namespace partita::client {
namespace internal {
struct Traced;
}  // namespace internal

struct FunctionOptions {
  // The name of the first trace. Later traces, and all traces if this is empty, get a name that
  // ends in a hash of their content.
  std::string name;
  std::string description;
  // Names for the arrays among the arguments and the results, depth first.
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;
  // Attributes of the FunctionDef.
  std::vector<Attr> attributes;
  // Whether it may replace a different function of its name on the daemon.
  bool replace = false;

  // One spec for each array among the arguments. All arrays that fit share one trace, and others
  // are refused.
  std::optional<std::vector<TensorSpec>> input_signature;
  // If set, a new trace that differs from an earlier one only in shapes leaves those sizes unknown.
  bool relax_shapes = false;
  // If set, this receives the warning about frequent retracing, in place of the log.
  std::function<void(const std::string&)> on_warning;

  // If set, a value from outside the function is copied in, with the nodes that compute it, instead
  // of becoming a further input. A stateful op is copied only if it is in `allowed_stateful_ops`. A
  // variable needs "VarHandleOp" there.
  bool capture_by_value = false;
  std::set<std::string> allowed_stateful_ops;

  // A custom gradient. It takes the argument arrays and a gradient for each result, and returns a
  // gradient for each argument array. It captures by value. What the function itself captures gets
  // no gradient, and so must not be a variable.
  std::function<std::vector<Array>(const std::vector<Array>& args,
                                   const std::vector<Array>& result_gradients)>
      gradient;
};

// One trace of a function: a FunctionDef, and the values that it has captured. Copies share the
// trace. Thread-safe.
class ConcreteFunction {
 public:
  explicit ConcreteFunction(std::shared_ptr<const internal::Traced> traced)
      : traced_(std::move(traced)) {}

  const std::string& name() const;
  const std::vector<TensorSpec>& input_specs() const;
  // The FunctionDef's inputs after the arguments.
  const std::vector<Array>& captures() const;
  // A serialised FunctionDefLibrary: the functions that it calls, and then itself.
  std::string library() const;

  // Inside a trace, adds a call node. Outside one, registers the function once and runs it on the
  // daemon.
  absl::StatusOr<Nest> Call(std::vector<Array> args) const;
  // Registers the function on the daemon for others to call, without running it.
  absl::Status Register() const;

 private:
  std::shared_ptr<const internal::Traced> traced_;
};

}  // namespace partita::client

#endif  // PARTITA_CLIENT_CPP_CONCRETE_FUNCTION_H_
