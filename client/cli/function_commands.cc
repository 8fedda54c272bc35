#include <algorithm>

#include "absl/strings/str_join.h"
#include "client/cli/commands.h"
#include "client/cli/input.h"
#include "client/cli/output.h"
#include "formats/bytes.h"
#include "formats/native_tensor.h"
#include "kernels/tensor/errors.h"

namespace partita::cli {
namespace {

void FormatParameter(std::string* out, const v1::Parameter& parameter) {
  const bool is_variable = parameter.dtype() == v1::RESOURCE;
  const DType dtype = DTypeOf(is_variable ? parameter.variable_dtype() : parameter.dtype());
  absl::StrAppend(out, parameter.name(), ":", is_variable ? " variable" : "");
  if (dtype != DType::kInvalid) absl::StrAppend(out, " ", dtype);
  if (parameter.has_shape())
    absl::StrAppend(out, PartialShape::Create(parameter.shape().sizes()).value_or(PartialShape()));
}

std::string FormatSignature(const v1::Function& function) {
  return absl::StrCat(function.name(), "(", absl::StrJoin(function.inputs(), ", ", FormatParameter),
                      ") -> (", absl::StrJoin(function.outputs(), ", ", FormatParameter), ")");
}

absl::StatusOr<v1::DescribeFunctionResponse> Describe(const Scope& scope, const std::string& name) {
  v1::DescribeFunctionRequest request;
  request.set_container(scope.container);
  request.set_name(name);
  return scope.connection.Call<v1::DescribeFunctionResponse>("DescribeFunction", request);
}

absl::Status AddArgument(std::string_view text, const v1::Function& function,
                         v1::RunRequest& request) {
  const auto& inputs = function.inputs();
  const std::string_view name = text.substr(0, text.find('='));
  auto input = name.size() < text.size() ? std::ranges::find(inputs, name, &v1::Parameter::name)
                                         : inputs.end();
  const int position = request.args_size();
  v1::Value& value = *request.add_args();
  if (input != inputs.end()) {
    value.set_name(name);
    text.remove_prefix(name.size() + 1);
  } else if (position >= inputs.size()) {
    return InvalidArgument("too many arguments for ", FormatSignature(function));
  } else {
    input = inputs.begin() + position;
    // Only a string could be meant to hold an equals sign.
    if (name.size() < text.size() && input->dtype() != v1::STRING) {
      return InvalidArgument("there is no argument '", name, "' in ", FormatSignature(function));
    }
  }
  if (input->dtype() == v1::RESOURCE) {
    value.set_variable(text);
    return absl::OkStatus();
  }
  const absl::StatusOr<Tensor> tensor = ReadTensor(text, DTypeOf(input->dtype()));
  RETURN_IF_ERROR(WithContext(tensor.status(), "argument '", input->name(), "'"));
  return EncodeNativeTensor(*tensor, /*raw=*/true, *value.mutable_tensor());
}

}  // namespace

absl::Status Register(const Scope& scope, const std::string& path, bool replace) {
  ASSIGN_OR_RETURN(std::string bytes, ReadInput(path));
  v1::RegisterFunctionsRequest request;
  request.set_container(scope.container);
  request.set_replace(replace);
  if (std::string text = DecodeText(bytes); IsText(text)) {
    if (!IsUtf8(text)) return InvalidArgument(path, " is not UTF-8 text; save it as UTF-8");
    request.set_library_text(std::move(text));
  } else {
    request.set_library_bytes(std::move(bytes));
  }
  const auto response =
      scope.connection.Call<v1::RegisterFunctionsResponse>("RegisterFunctions", request);
  RETURN_IF_ERROR(absl::IsInvalidArgument(response.status()) ? WithContext(response.status(), path)
                                                             : response.status());
  for (const std::string& name : response->added()) PrintLine(absl::StrCat("added ", name));
  for (const std::string& name : response->replaced()) PrintLine(absl::StrCat("replaced ", name));
  for (const std::string& name : response->unchanged()) PrintLine(absl::StrCat("unchanged ", name));
  return absl::OkStatus();
}

absl::Status ListFunctions(const Scope& scope) {
  v1::ListFunctionsRequest request;
  request.set_container(scope.container);
  ASSIGN_OR_RETURN(const auto response,
                   scope.connection.Call<v1::ListFunctionsResponse>("ListFunctions", request));
  for (const v1::Function& function : response.functions()) PrintLine(FormatSignature(function));
  return absl::OkStatus();
}

absl::Status DescribeFunction(const Scope& scope, const std::string& name) {
  ASSIGN_OR_RETURN(const v1::DescribeFunctionResponse response, Describe(scope, name));
  const v1::Function& function = response.function();
  PrintLine(FormatSignature(function));
  if (!function.description().empty()) PrintLine(function.description());
  PrintLine(absl::StrCat("nodes: ", function.node_count()));
  if (!response.callees().empty())
    PrintLine(absl::StrCat("calls: ", absl::StrJoin(response.callees(), ", ")));
  PrintLine(absl::StrCat("fingerprint: ", function.fingerprint()));
  if (!response.problem().empty()) PrintLine(absl::StrCat("cannot run: ", response.problem()));
  return absl::OkStatus();
}

absl::Status DeleteFunctions(const Scope& scope, const std::vector<std::string>& names) {
  v1::DeleteFunctionsRequest request;
  request.set_container(scope.container);
  request.mutable_names()->Assign(names.begin(), names.end());
  return scope.connection.Call<v1::DeleteFunctionsResponse>("DeleteFunctions", request).status();
}

absl::Status Run(const Scope& scope, const std::string& function,
                 const std::vector<std::string>& arguments, const std::string& request_id) {
  ASSIGN_OR_RETURN(const v1::DescribeFunctionResponse description, Describe(scope, function));
  v1::RunRequest request;
  request.set_container(scope.container);
  request.set_function(function);
  request.set_request_id(request_id);
  request.set_encoding(v1::ENCODING_RAW);
  for (const std::string& argument : arguments)
    RETURN_IF_ERROR(AddArgument(argument, description.function(), request));
  ASSIGN_OR_RETURN(const auto response, scope.connection.Call<v1::RunResponse>("Run", request));
  for (const v1::Value& result : response.results()) {
    ASSIGN_OR_RETURN(const std::string text,
                     result.has_tensor() ? FormatTensor(result.tensor()) : result.variable());
    PrintLine(absl::StrCat(result.name(), " = ", text));
  }
  return absl::OkStatus();
}

}  // namespace partita::cli
