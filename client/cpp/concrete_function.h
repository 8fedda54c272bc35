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
  // Of the first trace. Later ones add a hash of their content, which is also the default.
  std::string name;
  std::string description;
  // For the arrays among the arguments and results, depth first.
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;
  // Of the FunctionDef.
  std::vector<Attr> attributes;
  // Whether it may replace a different function of its name on the daemon.
  bool replace = false;

  // One for each array among the arguments. Arrays that fit share one trace; others are refused.
  std::optional<std::vector<TensorSpec>> input_signature;
  // When only shapes differ from an earlier trace, the new one leaves those sizes open.
  bool relax_shapes = false;
  // Gets the warning that it retraces often, in place of the log.
  std::function<void(const std::string&)> on_warning;

  // Copies in what it uses from outside, with the nodes that compute it, rather than taking
  // more inputs. A stateful op must be on the list; a variable needs "VarHandleOp".
  bool capture_by_value = false;
  std::set<std::string> allowed_stateful_ops;

  // From the argument arrays and a gradient for each result, to one for each argument array.
  // It captures by value. What the function itself captures gets no gradient, and so must
  // not be a variable.
  std::function<std::vector<Array>(const std::vector<Array>& args,
                                   const std::vector<Array>& result_gradients)>
      gradient;
};

// One trace: a FunctionDef, and what it captured. Copies share it. Thread-safe.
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

  // Inside a trace, adds a call. Outside one, registers it once and runs it on the daemon.
  absl::StatusOr<Nest> Call(std::vector<Array> args) const;
  // Puts it on the daemon for others to call, without running it.
  absl::Status Register() const;

 private:
  std::shared_ptr<const internal::Traced> traced_;
};

}  // namespace partita::client

#endif  // PARTITA_CLIENT_CPP_CONCRETE_FUNCTION_H_
