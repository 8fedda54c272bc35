#ifndef PARTITA_CLIENT_CPP_VARIABLE_H_
#define PARTITA_CLIENT_CPP_VARIABLE_H_

#include <memory>
#include <source_location>
#include <string>

#include "client/cpp/resource.h"

namespace partita::client {

// A variable on a daemon. Copies refer to the same one. Like an Array, it may hold an error.
//
// One that is made while tracing gets its value before the function's first call, and only
// then. The initial value may depend on that call's arguments.
class Variable {
 public:
  // An error, until it is assigned.
  Variable() = default;
  // A new variable with no name. It is deleted from the daemon when neither a copy nor a
  // function refers to it.
  explicit Variable(const Array& initial_value,
                    std::source_location place = std::source_location::current());
  // An error unless the resource is a variable.
  static Variable From(const absl::StatusOr<std::shared_ptr<Resource>>& resource);

  const absl::Status& status() const { return handle_.status(); }
  bool ok() const { return handle_.ok(); }
  std::string name() const;
  TensorSpec spec() const;
  const Array& handle() const { return handle_; }
  const std::shared_ptr<Resource>& resource() const { return resource_; }

  Array Read() const;
  operator Array() const { return Read(); }  // NOLINT(google-explicit-constructor)
  // Inside a trace their errors fail it too, so they need no checking there.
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

// As an argument, each variable has a trace of its own.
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
