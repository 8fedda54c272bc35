#include "client/cpp/concrete_function.h"

#include "client/cpp/internal/remote.h"
#include "client/cpp/internal/traced.h"

namespace partita::client {
namespace {

using internal::Closure;
using internal::Remote;
using internal::Trace;
using internal::Traced;

std::vector<Array> InputsOf(const Closure& closure, std::vector<Array> args) {
  args.insert(args.end(), closure.captures.begin(), closure.captures.end());
  return args;
}

Remote::Registration RegistrationOf(const Traced& traced) {
  return traced.replaces ? Remote::Registration::kReplace : Remote::Registration::kAdd;
}

absl::StatusOr<std::vector<Array>> AddCall(const Traced& traced, const std::vector<Array>& args,
                                           Trace& trace) {
  if (!traced.is_initialized) {
    for (const Closure& initializer : traced.initializers) trace.AddInitializer(initializer, args);
  }
  return trace.AddCaller("StatefulPartitionedCall", InputsOf(traced.function, args),
                         {traced.function.definition}, traced.outputs);
}

absl::StatusOr<std::vector<Array>> Run(const Traced& traced, const Closure& closure,
                                       const std::vector<Array>& args) {
  const std::vector<Array> inputs = InputsOf(closure, args);
  ASSIGN_OR_RETURN(const std::shared_ptr<Remote> remote, Remote::For(inputs));
  return remote->Run(*closure.definition, RegistrationOf(traced), inputs);
}

absl::StatusOr<std::vector<Array>> InitializeAndRun(const Traced& traced,
                                                    const std::vector<Array>& args) {
  if (!traced.is_initialized) {
    for (const Closure& initializer : traced.initializers)
      RETURN_IF_ERROR(
          WithContext(Run(traced, initializer, args).status(), "initialising variables"));
    traced.is_initialized = true;
  }
  return Run(traced, traced.function, args);
}

}  // namespace

const std::string& ConcreteFunction::name() const { return traced_->function.definition->name(); }
const std::vector<TensorSpec>& ConcreteFunction::input_specs() const { return traced_->inputs; }
const std::vector<Array>& ConcreteFunction::captures() const { return traced_->function.captures; }
std::string ConcreteFunction::library() const { return traced_->function.definition->Library(); }

absl::StatusOr<Nest> ConcreteFunction::Call(std::vector<Array> args) const {
  const std::vector<TensorSpec>& specs = traced_->inputs;
  if (args.size() != specs.size())
    return InvalidArgument("'", name(), "' takes ", specs.size(), " arrays, not ", args.size());
  for (size_t i = 0; i < args.size(); ++i) {
    args[i] = internal::WithDType(args[i], specs[i].dtype);
    RETURN_IF_ERROR(args[i].status());
    if (args[i].dtype() != specs[i].dtype || !specs[i].shape.Merge(args[i].shape()).ok()) {
      return InvalidArgument("argument ", i, " is ", args[i].spec().ToString(), ", but '", name(),
                             "' takes ", specs[i].ToString());
    }
  }
  Trace* trace = Trace::Current();
  ASSIGN_OR_RETURN(const std::vector<Array> results, trace != nullptr
                                                         ? AddCall(*traced_, args, *trace)
                                                         : InitializeAndRun(*traced_, args));
  return traced_->results.Pack(results);
}

absl::Status ConcreteFunction::Register() const {
  ASSIGN_OR_RETURN(const std::shared_ptr<Remote> remote, Remote::For(captures()));
  return remote->Register(*traced_->function.definition, RegistrationOf(*traced_));
}

}  // namespace partita::client
