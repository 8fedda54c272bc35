#include "client/cpp/variable.h"

#include "client/cpp/control_flow.h"
#include "client/cpp/internal/remote.h"
#include "client/cpp/internal/trace.h"
#include "client/cpp/ops.h"
#include "client/cpp/scopes.h"

namespace partita::client {
namespace {

using internal::Remote;
using internal::RemoteResource;
using internal::Trace;

struct VariableResource final : Resource {
  explicit VariableResource(Array handle) : handle(std::move(handle)) {}

  Array handle;
};

// Changes nothing if the variable has a value, so it may be repeated.
absl::Status Initialize(const Array& handle, const Array& value) {
  if (!value.is_symbolic()) {
    ASSIGN_OR_RETURN(const std::shared_ptr<Remote> remote, Remote::For({&handle, 1}));
    return remote->CreateVariable(handle.state().resource->name(), value.state().value);
  }
  Trace* trace = Trace::Current();
  if (trace == nullptr) return value.value().status();
  RETURN_IF_ERROR(Cond(
      Op("VarIsInitializedOp", {handle}), [] {}, [&] { Op("AssignVariableOp", {handle, value}); }));
  trace->MarkInitializer();
  return absl::OkStatus();
}

absl::Status CheckFits(const std::string& name, const TensorSpec& stored,
                       const TensorSpec& wanted) {
  if (stored.dtype == wanted.dtype && stored.shape.Merge(wanted.shape).ok())
    return absl::OkStatus();
  return InvalidArgument("variable '", name, "' is ", stored.ToString(), ", but was asked for as ",
                         wanted.ToString(), "; give each use a VariableScope of its own");
}

absl::StatusOr<std::shared_ptr<Resource>> MakeVariable(const ResourceRequest& request) {
  const Array value = request.arguments.array();
  RETURN_IF_ERROR(value.status());
  ASSIGN_OR_RETURN(const std::shared_ptr<Remote> remote, Remote::Current());
  std::optional<TensorSpec> stored;
  if (!request.name.empty()) {
    ASSIGN_OR_RETURN(stored, remote->FindVariable(request.name));
  }
  if (stored) RETURN_IF_ERROR(CheckFits(request.name, *stored, value.spec()));
  const Array handle = internal::HandleTo(
      std::make_shared<const RemoteResource>(remote, request.name, stored.value_or(value.spec())));
  if (!stored) RETURN_IF_ERROR(Initialize(handle, value));
  return std::make_shared<VariableResource>(handle);
}

absl::StatusOr<std::shared_ptr<Resource>> GetOrCreate(const std::string& name, const Array& value) {
  RETURN_IF_ERROR(value.status());
  ASSIGN_OR_RETURN(const std::shared_ptr<Remote> remote, Remote::Current());
  if (std::shared_ptr<Resource> known = remote->FindNamed(name)) {
    const Variable variable = Variable::From(known);
    RETURN_IF_ERROR(CheckFits(name, variable.spec(), value.spec()));
    // The function that first asked for it may never have run.
    if (!value.is_symbolic()) {
      // Asking is cheaper than sending a value that would be dropped.
      ASSIGN_OR_RETURN(const std::optional<TensorSpec> stored, remote->FindVariable(name));
      if (stored && stored->dtype == value.dtype()) return known;
    }
    RETURN_IF_ERROR(Initialize(variable.handle(), value));
    return known;
  }
  ASSIGN_OR_RETURN(
      std::shared_ptr<Resource> made,
      CreateResource({.type = "Variable", .name = name, .arguments = value}, MakeVariable));
  if (Variable::From(made).ok()) remote->KeepNamed(name, made);
  return made;
}

}  // namespace

Variable::Variable(const Array& initial_value, std::source_location place) {
  const auto make = [&](const ResourceRequest& request) {
    if (request.name.empty())
      Trace::NoteFreshVariable(absl::StrCat(place.file_name(), ":", place.line()));
    return MakeVariable(request);
  };
  *this = From(CreateResource({.type = "Variable", .arguments = initial_value}, make));
}

Variable Variable::From(const absl::StatusOr<std::shared_ptr<Resource>>& resource) {
  Variable variable;
  const auto* made =
      resource.ok() ? dynamic_cast<const VariableResource*>(resource->get()) : nullptr;
  if (made == nullptr) {
    variable.handle_ = Array::Error(
        resource.ok() ? InvalidArgument("the resource is not a variable") : resource.status());
  } else {
    variable.resource_ = *resource;
    variable.handle_ = made->handle;
  }
  return variable;
}

std::string Variable::name() const { return ok() ? handle_.state().resource->name() : ""; }

TensorSpec Variable::spec() const {
  return ok() ? handle_.state().resource->value() : TensorSpec();
}

Array Variable::Read() const {
  if (!ok()) return Array::Error(status());
  Array value = Op("ReadVariableOp", {handle_}, {{"dtype", spec().dtype}});
  if (!value.is_symbolic()) return value;
  Trace& trace = *value.state().trace;
  return trace.Wrap(trace.Use(value), spec().shape);
}

Array Variable::Update(std::string_view op, const Array& value) const {
  const Array operand = internal::WithDType(value, spec().dtype);
  const bool fits = operand.dtype() == spec().dtype && operand.shape().Merge(spec().shape).ok();
  if (ok() && operand.ok() && !fits) {
    return Array::Error(InvalidArgument("a variable of ", spec().ToString(), " cannot take ",
                                        operand.spec().ToString()));
  }
  // Traces rely on the shape, if all of it is known.
  const bool checks_shape = op == "AssignVariableOp" && spec().shape.AsShape().has_value();
  return Op(op, {handle_, operand},
            checks_shape ? std::vector<Attr>{{"validate_shape", true}} : std::vector<Attr>());
}

Array Variable::Assign(const Array& value) const { return Update("AssignVariableOp", value); }
Array Variable::AssignAdd(const Array& value) const { return Update("AssignAddVariableOp", value); }
Array Variable::AssignSub(const Array& value) const { return Update("AssignSubVariableOp", value); }

Variable GetVariable(const std::string& name, const Array& initial_value) {
  if (name.empty()) return Variable::From(InvalidArgument("GetVariable needs a name"));
  return Variable::From(GetOrCreate(VariableScope::Current() + name, initial_value));
}

}  // namespace partita::client
