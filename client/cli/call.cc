#include "client/cli/call.h"

#include <algorithm>

#include "client/cli/signature.h"
#include "client/cli/tensor_output.h"
#include "formats/tensor/native_tensor.h"

namespace partita::cli {
namespace {

absl::Status AddArgument(std::string_view text, const v1::Function& function,
                         const InputOptions& options, v1::RunRequest& request) {
  const auto& inputs = function.inputs();
  const std::string_view name = text.substr(0, text.find('='));
  const bool has_name = name.size() < text.size() && name.find_first_of("@[{\"'") != 0;
  auto input = has_name ? std::ranges::find(inputs, name, &v1::Parameter::name) : inputs.end();
  const int position = request.args_size();
  const bool follows_name = position > 0 && !request.args(position - 1).name().empty();
  v1::Value& value = *request.add_args();
  if (input != inputs.end()) {
    value.set_name(name);
    text.remove_prefix(name.size() + 1);
  } else if (position >= inputs.size() && !has_name) {
    return InvalidArgument("too many arguments for ", FormatSignature(function));
  } else if (has_name && (position >= inputs.size() || follows_name ||
                          inputs[position].dtype() != v1::STRING)) {
    // For a string argument, NAME=VALUE with an unknown name may be the value itself.
    return InvalidArgument("there is no argument '", name, "' in ", FormatSignature(function));
  } else if (follows_name) {
    return InvalidArgument("an argument with no name follows one with a name");
  } else {
    input = inputs.begin() + position;
  }
  if (input->dtype() == v1::RESOURCE) {
    value.set_variable(text);
    return absl::OkStatus();
  }
  const absl::StatusOr<Tensor> tensor =
      ReadTensor(text, DTypeOf(input->dtype()), ShapeOf(*input), options);
  RETURN_IF_ERROR(WithContext(tensor.status(), "argument '", input->name(), "'"));
  return EncodeNativeTensor(*tensor, /*raw=*/true, *value.mutable_tensor());
}

}  // namespace

absl::StatusOr<v1::RunRequest> MakeRunRequest(const CommandContext& context,
                                              const Invocation& invocation,
                                              const v1::Function& function) {
  v1::RunRequest request;
  request.set_container(context.container);
  request.set_function(invocation.function);
  request.set_request_id(invocation.request_id);
  request.set_encoding(v1::ENCODING_RAW);
  for (const std::string& argument : invocation.arguments)
    RETURN_IF_ERROR(AddArgument(argument, function, context.input, request));
  return request;
}

absl::Status ShowResult(v1::Value& result, const Output& output) {
  if (output.is_json())
    return result.has_tensor() ? MakeReadable(*result.mutable_tensor()) : absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string text,
                   result.has_tensor() ? FormatTensor(result.tensor()) : result.variable());
  output.Line(absl::StrCat(result.name(), " = ", text));
  return absl::OkStatus();
}

}  // namespace partita::cli
