#ifndef PARTITA_CLIENT_CPP_VARIABLE_H_
#define PARTITA_CLIENT_CPP_VARIABLE_H_

#include <memory>
#include <source_location>
#include <string>

#include "client/cpp/resource.h"

namespace partita::client {

// A variable on a daemon. Copies refer to the same one. Like an Array, it may hold an error.
//
// A variable that is created during tracing is initialised once, before the function's first call.
// The initial value may depend on that call's arguments.
class Variable {
 public:
  // A default Variable holds an error until it is assigned.
  Variable() = default;
  // A new variable with no name. It is deleted from the daemon when neither a copy nor a
  // function refers to it.
  explicit Variable(const Array& initial_value,
                    std::source_location place = std::source_location::current());
  // The result holds an error unless the resource is a variable.
  static Variable From(const absl::StatusOr<std::shared_ptr<Resource>>& resource);

  const absl::Status& status() const { return handle_.status(); }
  bool ok() const { return handle_.ok(); }
  std::string name() const;
  TensorSpec spec() const;
  const Array& handle() const { return handle_; }
  const std::shared_ptr<Resource>& resource() const { return resource_; }

  Array Read() const;
  operator Array() const { return Read(); }  // NOLINT(google-explicit-constructor)
  // Inside a trace, an error in these three fails the trace, so their results need no checking
  // there.
  Array Assign(const Array& value) const;
  Array AssignAdd(const Array& value) const;
  Array AssignSub(const Array& value) const;

 private:
  Array Update(std::string_view op, const Array& value) const;

  std::shared_ptr<Resource> resource_;
  Array handle_;
};

// The variable of this name in the current VariableScope. It outlives the process. The
// initial value is used only if the daemon has none yet, but must fit the one that it has.
Variable GetVariable(const std::string& name, const Array& initial_value);

// A function gets a separate trace for each variable that is passed to it as an argument.
template <>
struct NestTraits<Variable> {
  static Nest To(const Variable& variable) {
    return variable.ok() ? ToNest(variable.resource()) : Nest(variable.handle());
  }
  static Variable From(const Nest& nest) {
    if (absl::Status status = nest.status(); !status.ok()) return Variable::From(std::move(status));
    return Variable::From(FromNest<std::shared_ptr<Resource>>(nest));
  }
};

}  // namespace partita::client

#endif  // PARTITA_CLIENT_CPP_VARIABLE_H_
