#include <algorithm>

#include "client/cli/commands.h"
#include "client/cli/input.h"
#include "client/cli/output.h"
#include "formats/native_tensor.h"
#include "kernels/tensor/errors.h"

namespace partita::cli {
namespace {

template <typename Request>
Request RequestFor(const Scope& scope, const std::string& name) {
  Request request;
  request.set_container(scope.container);
  request.set_name(name);
  return request;
}

absl::StatusOr<v1::ListVariablesResponse> List(const Scope& scope) {
  v1::ListVariablesRequest request;
  request.set_container(scope.container);
  return scope.connection.Call<v1::ListVariablesResponse>("ListVariables", request);
}

}  // namespace

absl::Status CreateVariable(const Scope& scope, const NewVariable& variable) {
  const std::optional<DType> dtype =
      variable.dtype.empty() ? DType::kInvalid : DTypeFromName(variable.dtype);
  if (!dtype)
    return InvalidArgument("'", variable.dtype, "' is not a dtype; use one of ",
                           kPlainTypes.ToString(), ", string");
  ASSIGN_OR_RETURN(const Tensor value, ReadTensor(variable.value, *dtype));
  auto request = RequestFor<v1::CreateVariableRequest>(scope, variable.name);
  request.set_if_absent(variable.if_absent);
  RETURN_IF_ERROR(
      EncodeNativeTensor(value, /*raw=*/variable.shape.empty(), *request.mutable_value()));
  if (!variable.shape.empty())
    request.mutable_value()->mutable_shape()->Assign(variable.shape.begin(), variable.shape.end());
  ASSIGN_OR_RETURN(const auto response,
                   scope.connection.Call<v1::CreateVariableResponse>("CreateVariable", request));
  PrintLine(response.created() ? absl::StrCat("created ", variable.name, ": ", value.dtype(),
                                              DimsToString(request.value().shape()))
                               : absl::StrCat("kept ", variable.name));
  return absl::OkStatus();
}

absl::Status ListVariables(const Scope& scope) {
  ASSIGN_OR_RETURN(const v1::ListVariablesResponse response, List(scope));
  for (const v1::Variable& variable : response.variables()) {
    const DType dtype = DTypeOf(variable.dtype());
    PrintLine(absl::StrCat(variable.name(), ": ",
                           dtype == DType::kInvalid
                               ? variable.kind()
                               : absl::StrCat(dtype, DimsToString(variable.shape()))));
  }
  return absl::OkStatus();
}

absl::Status ReadVariable(const Scope& scope, const std::string& name) {
  auto request = RequestFor<v1::ReadVariableRequest>(scope, name);
  request.set_encoding(v1::ENCODING_RAW);
  ASSIGN_OR_RETURN(const auto response,
                   scope.connection.Call<v1::ReadVariableResponse>("ReadVariable", request));
  ASSIGN_OR_RETURN(const std::string text, FormatTensor(response.value()));
  PrintLine(text);
  return absl::OkStatus();
}

absl::Status AssignVariable(const Scope& scope, const std::string& name, const std::string& value,
                            bool reshape) {
  ASSIGN_OR_RETURN(const v1::ListVariablesResponse listing, List(scope));
  const auto variable = std::ranges::find(listing.variables(), name, &v1::Variable::name);
  if (variable == listing.variables().end())
    return NotFound("the container has no variable '", name, "'");
  ASSIGN_OR_RETURN(const Tensor tensor, ReadTensor(value, DTypeOf(variable->dtype())));
  auto request = RequestFor<v1::AssignVariableRequest>(scope, name);
  request.set_reshape(reshape);
  RETURN_IF_ERROR(EncodeNativeTensor(tensor, /*raw=*/true, *request.mutable_value()));
  return scope.connection.Call<v1::AssignVariableResponse>("AssignVariable", request).status();
}

absl::Status DeleteVariable(const Scope& scope, const std::string& name) {
  const auto request = RequestFor<v1::DeleteVariableRequest>(scope, name);
  return scope.connection.Call<v1::DeleteVariableResponse>("DeleteVariable", request).status();
}

absl::Status ListDevices(const Scope& scope) {
  ASSIGN_OR_RETURN(const auto response, scope.connection.Call<v1::ListDevicesResponse>(
                                            "ListDevices", v1::ListDevicesRequest()));
  for (const v1::Device& device : response.devices()) {
    PrintLine(absl::StrCat(device.name(), ": ", device.threads(), " threads, ",
                           device.memory_in_use_bytes() >> 20, " of ",
                           device.memory_limit_bytes() >> 20, " MiB in use"));
  }
  return absl::OkStatus();
}

}  // namespace partita::cli
