#include <algorithm>

#include "client/cli/commands.h"
#include "client/cli/signature.h"
#include "client/cli/tensor_output.h"
#include "formats/tensor/native_tensor.h"
#include "formats/tensor/tensor_bytes.h"
#include "tensor/errors.h"

namespace partita::cli {
namespace {

template <typename Request>
Request VariableRequestFor(const CommandContext& context, const std::string& name) {
  Request request;
  request.set_container(context.container);
  request.set_name(name);
  return request;
}

absl::StatusOr<v1::ListVariablesResponse> List(const CommandContext& context,
                                               const std::string& name = "") {
  return context.Call<v1::ListVariablesResponse>(
      "ListVariables", VariableRequestFor<v1::ListVariablesRequest>(context, name));
}

// If one element fills the shape, only that element is sent and the daemon repeats it. The API
// cannot express this for compact dtypes or empty shapes.
absl::Status EncodeInShape(const Tensor& value, const Shape& shape, v1::Tensor& message) {
  if (value.size() == shape.num_elements())
    return EncodeNativeTensor(value.Reshaped(shape), /*raw=*/true, message);
  if (value.size() != 1) {
    return InvalidArgument("the shape ", shape, " takes ", shape.num_elements(),
                           " values or one, but ", value.size(), " were given");
  }
  if (kCompactTypes.contains(value.dtype()) || shape.num_elements() == 0) {
    Allocator& allocator = HostAllocator::Default();
    ASSIGN_OR_RETURN(Tensor filled, Tensor::Allocate(allocator, value.dtype(), shape));
    const int64_t given = std::min<int64_t>(filled.size(), 1);
    CopyElements(value.dtype(), value.data(), filled.mutable_data(), given);
    RETURN_IF_ERROR(RepeatLastElement(filled, given, allocator));
    return EncodeNativeTensor(filled, /*raw=*/true, message);
  }
  RETURN_IF_ERROR(EncodeNativeTensor(value, /*raw=*/false, message));
  message.mutable_shape()->Assign(shape.dims().begin(), shape.dims().end());
  return absl::OkStatus();
}

}  // namespace

absl::Status CreateVariable(const CommandContext& context, const NewVariable& variable) {
  const std::optional<DType> dtype =
      variable.dtype.empty() ? DType::kInvalid : DTypeFromName(variable.dtype);
  if (!dtype)
    return InvalidArgument("'", variable.dtype, "' is not a dtype; use one of ",
                           (kPlainTypes | kCompactTypes).ToString(), ", string");
  ASSIGN_OR_RETURN(const Tensor value, ReadTensor(variable.value, *dtype, {}, context.input));
  auto request = VariableRequestFor<v1::CreateVariableRequest>(context, variable.name);
  request.set_if_absent(variable.if_absent);
  ASSIGN_OR_RETURN(const Shape shape,
                   variable.shape.empty() ? value.shape() : Shape::Create(variable.shape));
  RETURN_IF_ERROR(EncodeInShape(value, shape, *request.mutable_value()));
  ASSIGN_OR_RETURN(const auto response,
                   context.CallAndReport<v1::CreateVariableResponse>("CreateVariable", request));
  context.output.Line(response.created()
                          ? absl::StrCat("created ", variable.name, ": ", value.dtype(), shape)
                          : absl::StrCat("kept ", variable.name));
  return absl::OkStatus();
}

absl::Status ListVariables(const CommandContext& context) {
  ASSIGN_OR_RETURN(const v1::ListVariablesResponse response, List(context));
  for (const v1::Variable& variable : response.variables()) {
    const DType dtype = DTypeOf(variable.dtype());
    context.output.Line(absl::StrCat(variable.name(), ": ",
                                     dtype == DType::kInvalid
                                         ? variable.kind()
                                         : absl::StrCat(dtype, DimsToString(variable.shape()))));
  }
  return context.output.AddReply(response);
}

absl::Status ReadVariable(const CommandContext& context, const std::string& name,
                          const std::string& path) {
  if (!path.empty())
    RETURN_IF_ERROR(path == "-" ? context.CheckDestination(path) : CheckNpyPath(path));
  auto request = VariableRequestFor<v1::ReadVariableRequest>(context, name);
  request.set_encoding(v1::ENCODING_RAW);
  ASSIGN_OR_RETURN(auto response, context.Call<v1::ReadVariableResponse>("ReadVariable", request));
  if (!path.empty()) {
    RETURN_IF_ERROR(SaveTensor(name, path, *response.mutable_value(), context.output));
    context.output.json().AddText("file", path);
  } else if (context.output.is_json()) {
    RETURN_IF_ERROR(MakeReadable(*response.mutable_value()));
  } else {
    ASSIGN_OR_RETURN(const std::string text, FormatTensor(response.value()));
    context.output.Line(text);
  }
  return context.output.AddReply(response, EmptyFields::kOmit);
}

absl::Status AssignVariable(const CommandContext& context, const std::string& name,
                            const std::string& value, bool reshape) {
  ASSIGN_OR_RETURN(const v1::ListVariablesResponse listing, List(context, name));
  const auto variable = std::ranges::find(listing.variables(), name, &v1::Variable::name);
  if (variable == listing.variables().end())
    return NotFound("the container has no variable '", name, "'");
  ASSIGN_OR_RETURN(const PartialShape shape,
                   reshape ? PartialShape() : PartialShape::Create(variable->shape()));
  ASSIGN_OR_RETURN(const Tensor tensor,
                   ReadTensor(value, DTypeOf(variable->dtype()), shape, context.input));
  auto request = VariableRequestFor<v1::AssignVariableRequest>(context, name);
  request.set_reshape(reshape);
  RETURN_IF_ERROR(EncodeNativeTensor(tensor, /*raw=*/true, *request.mutable_value()));
  return context.Call<v1::AssignVariableResponse>("AssignVariable", request).status();
}

absl::Status DeleteVariable(const CommandContext& context, const std::string& name) {
  const auto request = VariableRequestFor<v1::DeleteVariableRequest>(context, name);
  return context.Call<v1::DeleteVariableResponse>("DeleteVariable", request).status();
}

absl::Status CheckHealth(const CommandContext& context, bool is_alive_enough) {
  RETURN_IF_ERROR(context.connection.CheckHealth(is_alive_enough));
  context.output.Line(is_alive_enough ? "alive" : "serving");
  return absl::OkStatus();
}

absl::Status ListDevices(const CommandContext& context) {
  ASSIGN_OR_RETURN(const auto response, context.CallAndReport<v1::ListDevicesResponse>(
                                            "ListDevices", v1::ListDevicesRequest()));
  for (const v1::Device& device : response.devices()) {
    const std::string kind =
        device.threads() > 0 ? absl::StrCat(device.threads(), " threads") : device.description();
    context.output.Line(absl::StrCat(device.name(), ": ", kind, ", ",
                                     device.memory_in_use_bytes() >> 20, " of ",
                                     device.memory_limit_bytes() >> 20, " MiB in use"));
  }
  return absl::OkStatus();
}

}  // namespace partita::cli
