// Errors start with TensorFlow Serving's words, since its users' scripts match on them.

#include "server/models/servable/signature.h"

#include <algorithm>

#include "compat/saved_model.pb.h"
#include "formats/tensor/tensor_proto.h"
#include "graph/link/link.h"
#include "kernels/framework/attr_value.h"

namespace partita {
namespace {

namespace tf = tensorflow;

absl::Status CheckTensor(const tf::TensorInfo& info, const StoredGraph& graph) {
  if (info.has_coo_sparse() || info.has_composite_tensor())
    return Unimplemented("it is sparse or ragged; export its parts as dense tensors");
  if (info.dtype() == tf::DT_RESOURCE) return InvalidArgument("'", info.name(), "' is a handle");
  if (FindTensor(graph, info.name()).ok()) return absl::OkStatus();
  return InvalidArgument(
      "Tensor ", info.name(),
      ", specified in either feed_devices or fetch_devices was not found in the Graph");
}

// A signature that was written by hand may leave the dtype to its placeholder.
absl::StatusOr<DType> InputDType(const tf::TensorInfo& info, const StoredGraph& graph,
                                 Allocator& allocator) {
  if (info.dtype() != tf::DT_INVALID) return DecodeDType(info.dtype());
  ASSIGN_OR_RETURN(const Value tensor, FindTensor(graph, info.name()));
  ASSIGN_OR_RETURN(const Attrs attrs, graph.node(tensor.node).attrs(allocator));
  const DType* dtype = attrs.Has("dtype") ? attrs.Find("dtype")->As<DType>() : nullptr;
  if (dtype == nullptr || *dtype == DType::kResource) return InvalidArgument("it has no dtype");
  return *dtype;
}

absl::Status DecodeInput(const tf::SignatureDef& proto, const std::string& alias,
                         const StoredGraph& graph, Allocator& allocator, Signature::Port& port) {
  const tf::TensorInfo& info = proto.inputs().at(alias);
  RETURN_IF_ERROR(CheckTensor(info, graph));
  ASSIGN_OR_RETURN(port.dtype, InputDType(info, graph, allocator));
  // The shape only serves to explain failures.
  if (info.has_tensor_shape())
    port.shape = DecodePartialShape(info.tensor_shape()).value_or(PartialShape());
  if (const auto fallback = proto.defaults().find(alias); fallback != proto.defaults().end()) {
    ASSIGN_OR_RETURN(port.fallback, DecodeTensor(fallback->second, allocator));
  }
  return absl::OkStatus();
}

template <typename Map, typename Other>
Map Without(Map map, const Other& other) {
  std::erase_if(map, [&](const auto& item) { return other.contains(item.first); });
  return map;
}

absl::Status WrongNames(const Signature& signature, const NamedTensors& inputs) {
  const auto has_fallback = [](const auto& item) { return item.second.fallback.valid(); };
  const NamedTensors extra = Without(inputs, signature.inputs);
  auto missing = Without(signature.inputs, inputs);
  std::erase_if(missing, has_fallback);
  const std::string detail = extra.empty()
                                 ? absl::StrCat("input '", missing.begin()->first, "' is missing")
                                 : absl::StrCat("signature '", signature.name, "' has no input '",
                                                extra.begin()->first, "'");
  if (inputs.size() > signature.inputs.size() ||
      (inputs.size() < signature.inputs.size() &&
       std::ranges::none_of(signature.inputs, has_fallback))) {
    return InvalidArgument("input size does not match signature: ", inputs.size(),
                           "!=", signature.inputs.size(), " len(", KeysOf(inputs), ") != len(",
                           KeysOf(signature.inputs), "). Sent extra: ", KeysOf(extra),
                           ". Missing but required: ", KeysOf(missing), ". (", detail, ")");
  }
  const std::string start =
      missing.empty() ? "Inputs contains invalid name."
                      : absl::StrCat("Signature input alias: ", missing.begin()->first,
                                     "(feed name: ", missing.begin()->second.tensor,
                                     ") not found in request and no default value provided.");
  // TensorFlow Serving said this before signatures had defaults.
  const std::string older =
      extra.empty()
          ? ""
          : absl::StrCat(" input tensor alias not found in signature: ", extra.begin()->first,
                         ". Inputs expected to be in the set ", KeysOf(signature.inputs), ".");
  return InvalidArgument(start, older, " (", detail, ")");
}

}  // namespace

absl::StatusOr<Signature> DecodeSignature(const std::string& name, const std::string& bytes,
                                          const StoredGraph& graph, Allocator& allocator) {
  tf::SignatureDef proto;
  if (!proto.ParseFromString(bytes)) return DataLoss("signature '", name, "' is damaged");
  Signature signature{.name = name, .method = proto.method_name()};
  for (const auto& [alias, info] : proto.inputs()) {
    Signature::Port& port = signature.inputs[alias] = {.tensor = info.name()};
    port.problem =
        WithContext(DecodeInput(proto, alias, graph, allocator, port), "input '", alias, "'");
  }
  for (const auto& [alias, info] : proto.outputs()) {
    signature.outputs[alias] = {
        .tensor = info.name(),
        .problem = WithContext(CheckTensor(info, graph), "output '", alias, "'")};
  }
  return signature;
}

absl::Status CannotRun(const Signature& signature, const absl::Status& cause) {
  return WithContext(cause, "signature '", signature.name, "' cannot run");
}

absl::StatusOr<std::vector<Tensor>> ArgumentsOf(const Signature& signature,
                                                const NamedTensors& inputs) {
  std::vector<Tensor> args;
  args.reserve(signature.inputs.size());
  size_t used = 0;
  for (const auto& [name, port] : signature.inputs) {
    const auto given = inputs.find(name);
    used += given != inputs.end() ? 1 : 0;
    if (!args.emplace_back(given != inputs.end() ? given->second : port.fallback).valid())
      return WrongNames(signature, inputs);
  }
  if (used != inputs.size()) return WrongNames(signature, inputs);
  for (size_t index = 0; const auto& [name, port] : signature.inputs) {
    if (const DType dtype = args[index].dtype(); dtype != port.dtype) {
      return InvalidArgument("Expects arg[", index, "] to be ", TensorFlowName(port.dtype), " but ",
                             TensorFlowName(dtype), " is provided (input '", name, "' is ", dtype,
                             ", but must be ", port.dtype, ")");
    }
    ++index;
  }
  return args;
}

absl::Status WithShapeMismatch(const absl::Status& status, const Signature& signature,
                               const NamedTensors& inputs) {
  if (!absl::IsInvalidArgument(status)) return status;
  for (const auto& [name, tensor] : inputs) {
    const PartialShape& declared = signature.inputs.at(name).shape;
    if (declared.Accepts(tensor.shape())) continue;
    return InvalidArgument("input '", name, "' has shape ", tensor.shape(),
                           ", but the signature has ", declared, ": ", status.message());
  }
  return status;
}

}  // namespace partita
