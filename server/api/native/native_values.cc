#include "server/api/native/native_values.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "formats/io/bytes.h"
#include "formats/tensor/native_tensor.h"
#include "server/api/reply_size.h"
#include "tensor/errors.h"

namespace partita {
namespace {

std::string ListNames(const std::vector<ArgDef>& args) {
  return absl::StrJoin(args, ", ", [](std::string* out, const ArgDef& arg) { *out += arg.name; });
}

absl::StatusOr<Tensor> DecodeArgument(const v1::Value& value, DType dtype, const Resolver& resolver,
                                      Allocator& allocator) {
  if (dtype == DType::kResource) {
    if (value.variable().empty()) return InvalidArgument("it must name a variable");
    return Tensor::Scalar(resolver.Handle("", value.variable()));
  }
  if (!value.has_tensor()) return InvalidArgument("it must be a tensor of ", dtype);
  ASSIGN_OR_RETURN(Tensor tensor, DecodeNativeTensor(value.tensor(), allocator, dtype));
  if (tensor.dtype() != dtype)
    return InvalidArgument("it is ", tensor.dtype(), ", but must be ", dtype);
  return tensor;
}

// Readable values take up to ten bytes each, and a complex element is two doubles.
size_t MostBytesPerElement(v1::Encoding encoding) { return encoding == v1::ENCODING_RAW ? 0 : 16; }

void DescribeParameter(const ArgDef& arg, v1::Parameter& parameter) {
  parameter.set_name(arg.name);
  parameter.set_dtype(static_cast<v1::DataType>(arg.type));
}

}  // namespace

absl::StatusOr<std::vector<Tensor>> DecodeArguments(const v1::RunRequest& request,
                                                    const StoredFunction& function,
                                                    const Resolver& resolver,
                                                    Allocator& allocator) {
  const std::vector<ArgDef>& inputs = function.signature.inputs;
  const auto refuse = [&](const auto&... parts) {
    return InvalidArgument(parts..., "; function '", function.name(), "' takes (",
                           ListNames(inputs), ")");
  };
  if (!function.signature.attrs.empty()) {
    return InvalidArgument("function '", function.name(),
                           "' has attributes, so only another function can call it");
  }
  std::vector<Tensor> args(inputs.size());
  bool seen_name = false;
  for (size_t given = 0; given < request.args_size(); ++given) {
    const v1::Value& value = request.args(static_cast<int>(given));
    size_t position = given;
    if (value.name().empty()) {
      if (seen_name) return refuse("an argument with no name follows one with a name");
      if (position >= inputs.size()) return refuse(request.args_size(), " arguments were given");
    } else {
      seen_name = true;
      if (position >= inputs.size() || inputs[position].name != value.name()) {
        position = std::ranges::find(inputs, value.name(), &ArgDef::name) - inputs.begin();
      }
      if (position == inputs.size()) return refuse("there is no argument '", value.name(), "'");
    }
    const ArgDef& input = inputs[position];
    if (args[position].valid()) return refuse("argument '", input.name, "' is given twice");
    absl::StatusOr<Tensor> arg = DecodeArgument(value, input.type, resolver, allocator);
    RETURN_IF_ERROR(WithContext(arg.status(), "argument '", input.name, "'"));
    args[position] = *std::move(arg);
  }
  for (size_t position = 0; position < args.size(); ++position) {
    if (args[position].valid()) continue;
    const std::string& variable = function.input_hints[position].default_variable;
    if (variable.empty() || inputs[position].type != DType::kResource)
      return refuse("argument '", inputs[position].name, "' is missing");
    args[position] = Tensor::Scalar(resolver.Handle("", variable));
  }
  return args;
}

absl::Status EncodeValue(const Tensor& tensor, v1::Encoding encoding, v1::Tensor& message) {
  RETURN_IF_ERROR(CheckReplySize({&tensor, 1}, MostBytesPerElement(encoding)));
  return EncodeNativeTensor(tensor, encoding == v1::ENCODING_RAW, message);
}

absl::Status EncodeResults(std::span<const Tensor> results, const StoredFunction& function,
                           v1::Encoding encoding, v1::RunResponse& response) {
  RETURN_IF_ERROR(CheckReplySize(results, MostBytesPerElement(encoding)));
  response.clear_results();
  for (size_t i = 0; i < results.size(); ++i) {
    v1::Value& value = *response.add_results();
    value.set_name(function.signature.outputs[i].name);
    if (results[i].dtype() == DType::kResource && results[i].rank() == 0) {
      value.set_variable(EscapeInvalidUtf8(results[i].scalar<ResourceHandle>().name));
    } else {
      RETURN_IF_ERROR(WithContext(EncodeValue(results[i], encoding, *value.mutable_tensor()),
                                  "result '", value.name(), "'"));
    }
  }
  return absl::OkStatus();
}

void EncodeChange(const LibraryChange& change, v1::RegisterFunctionsResponse& response) {
  response.mutable_added()->Assign(change.added.begin(), change.added.end());
  response.mutable_replaced()->Assign(change.replaced.begin(), change.replaced.end());
  response.mutable_unchanged()->Assign(change.unchanged.begin(), change.unchanged.end());
}

void DescribeSignature(const StoredFunction& function, v1::Function& message) {
  message.set_name(function.name());
  message.set_description(function.description);
  message.set_fingerprint(function.fingerprint);
  message.set_node_count(function.body.size());
  for (const auto& [name, text] : function.text_attrs) {
    if (IsUtf8(text)) (*message.mutable_attributes())[name] = text;
  }
  for (size_t i = 0; i < function.signature.inputs.size(); ++i) {
    v1::Parameter& parameter = *message.add_inputs();
    DescribeParameter(function.signature.inputs[i], parameter);
    const StoredFunction::InputHint& hint = function.input_hints[i];
    parameter.set_variable_dtype(static_cast<v1::DataType>(hint.variable_dtype));
    parameter.set_default_variable(EscapeInvalidUtf8(hint.default_variable));
    if (hint.shape.has_rank()) {
      parameter.mutable_shape()->mutable_sizes()->Assign(hint.shape.dims().begin(),
                                                         hint.shape.dims().end());
    }
  }
  for (const ArgDef& output : function.signature.outputs)
    DescribeParameter(output, *message.add_outputs());
}

}  // namespace partita
