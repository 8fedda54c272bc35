#include "graph/import/import.h"

#include <map>

#include "compat/graph.pb.h"
#include "formats/io/bounded_parse.h"
#include "formats/tensor/tensor_proto.h"
#include "graph/import/attr_proto.h"
#include "graph/import/client_rewrites.h"
#include "graph/import/deprecated_ops.h"
#include "graph/import/function_proto.h"
#include "graph/import/proto_text.h"
#include "kernels/ops/all_ops.h"
#include "tensor/errors.h"

namespace partita {
namespace {

namespace protobuf = google::protobuf;

StoredGraph::Nodes ImportNodes(protobuf::RepeatedPtrField<tensorflow::NodeDef>& protos) {
  StoredGraph::Nodes nodes;
  nodes.reserve(protos.size());
  for (tensorflow::NodeDef& proto : protos)
    nodes.push_back(std::make_unique<StoredNode>(std::move(proto)));
  return nodes;
}

absl::Status ImportArgs(const protobuf::RepeatedPtrField<tensorflow::OpDef::ArgDef>& protos,
                        std::vector<ArgDef>& args) {
  absl::Status status;
  for (const auto& proto : protos) {
    ArgDef& arg = args.emplace_back(ArgDef{.name = proto.name(),
                                           .type_attr = proto.type_attr(),
                                           .type_list_attr = proto.type_list_attr(),
                                           .number_attr = proto.number_attr()});
    if (!arg.type_attr.empty() || !arg.type_list_attr.empty()) continue;
    const absl::StatusOr<DType> dtype = DecodeDType(proto.type());
    status.Update(WithContext(dtype.status(), "argument '", arg.name, "'"));
    arg.type = dtype.value_or(DType::kInvalid);
  }
  return status;
}

absl::StatusOr<AttrDef> ImportAttrDef(const tensorflow::OpDef::AttrDef& proto,
                                      Allocator& allocator) {
  for (int number = 0; number < static_cast<int>(AttrKind::kPlaceholder); ++number) {
    AttrDef def{.name = proto.name(), .kind = static_cast<AttrKind>(number)};
    if (AttrKindName(def.kind) != proto.type()) continue;
    if (proto.has_default_value()) {
      ASSIGN_OR_RETURN(AttrValue value, DecodeAttr(proto.default_value(), allocator));
      def.default_value = std::make_shared<const AttrValue>(std::move(value));
    }
    return def;
  }
  return InvalidArgument("attribute '", proto.name(), "' is of the unknown kind '", proto.type(),
                         "'");
}

absl::Status ImportSignature(const tensorflow::OpDef& proto, Allocator& allocator,
                             OpDef& signature) {
  signature.name = proto.name();
  signature.traits = proto.is_stateful() ? uint32_t{kHasEffect} : 0;
  absl::Status status = ImportArgs(proto.input_arg(), signature.inputs);
  status.Update(ImportArgs(proto.output_arg(), signature.outputs));
  for (const auto& attr : proto.attr()) {
    ASSIGN_OR_RETURN(signature.attrs.emplace_back(), ImportAttrDef(attr, allocator));
  }
  return status;
}

// A hint that cannot be decoded is ignored.
StoredFunction::InputHint ImportHint(const tensorflow::FunctionDef& function, int input) {
  const tensorflow::OpDef::ArgDef& arg = function.signature().input_arg(input);
  if (arg.type() == tensorflow::DT_RESOURCE) {
    if (arg.handle_data().empty()) return {};
    return {.shape = DecodePartialShape(arg.handle_data(0).shape()).value_or(PartialShape()),
            .variable_dtype = DecodeDType(arg.handle_data(0).dtype()).value_or(DType::kInvalid)};
  }
  const auto attrs = function.arg_attr().find(input);
  if (attrs == function.arg_attr().end()) return {};
  const auto shapes = attrs->second.attr().find(kShapesAttr);
  if (shapes == attrs->second.attr().end() || shapes->second.list().shape().empty()) return {};
  return {.shape = DecodePartialShape(shapes->second.list().shape(0)).value_or(PartialShape())};
}

std::string DefaultVariable(const tensorflow::FunctionDef& function, int input) {
  const auto attrs = function.arg_attr().find(input);
  if (attrs == function.arg_attr().end()) return "";
  const auto name = attrs->second.attr().find(kDefaultVariableAttr);
  return name == attrs->second.attr().end() ? "" : name->second.s();
}

absl::StatusOr<std::shared_ptr<StoredFunction>> ImportFunction(tensorflow::FunctionDef& proto,
                                                               Allocator& allocator) {
  if (proto.signature().name().empty()) return InvalidArgument("a function has no name");
  auto function = std::make_shared<StoredFunction>();
  function->definition = CanonicalBytes(proto);
  function->fingerprint = Sha256(function->definition);
  function->signature_status = ImportSignature(proto.signature(), allocator, function->signature);
  function->description = proto.signature().description();
  for (int input = 0; input < proto.signature().input_arg_size(); ++input) {
    function->input_hints.push_back(ImportHint(proto, input));
    function->input_hints.back().default_variable = DefaultVariable(proto, input);
  }
  if (const auto gradient = proto.attr().find(kGradientAttr); gradient != proto.attr().end()) {
    function->gradient = gradient->second.s();
    function->callees.insert(function->gradient);
  }
  for (const auto& [name, value] : proto.attr()) {
    if (value.has_s()) function->text_attrs[name] = value.s();
  }
  function->returns.insert(proto.ret().begin(), proto.ret().end());
  for (const auto& [output, node] : proto.control_ret()) function->control_returns.push_back(node);
  RETURN_IF_ERROR(WithContext(function->body.Append(ImportNodes(*proto.mutable_node_def())),
                              "function '", function->name(), "'"));
  for (int index = 0; index < function->body.size(); ++index) {
    const StoredNode& node = function->body.node(index);
    function->callees.insert(node.function_names().begin(), node.function_names().end());
    if (AllOps().Find(node.op()) == nullptr) function->callees.insert(node.op());
  }
  return function;
}

absl::StatusOr<FunctionLibrary> ImportLibrary(tensorflow::FunctionDefLibrary& proto,
                                              bool keep_definitions, Allocator& allocator) {
  std::map<std::string_view, std::string_view> gradients;
  for (const tensorflow::GradientDef& gradient : proto.gradient())
    gradients[gradient.function_name()] = gradient.gradient_func();
  FunctionLibrary library;
  for (tensorflow::FunctionDef& function_proto : *proto.mutable_function()) {
    if (const auto found = gradients.find(function_proto.signature().name());
        found != gradients.end())
      (*function_proto.mutable_attr())[kGradientAttr].set_s(found->second);
    ASSIGN_OR_RETURN(const std::shared_ptr<StoredFunction> function,
                     ImportFunction(function_proto, allocator));
    if (!keep_definitions) std::string().swap(function->definition);
    const auto [entry, is_new] = library.emplace(function->name(), function);
    if (entry->second->fingerprint != function->fingerprint) {
      return InvalidArgument("the library has two different functions named '", function->name(),
                             "'");
    }
  }
  return library;
}

}  // namespace

absl::StatusOr<ImportedGraph> ImportGraph(tensorflow::GraphDef&& graph, Allocator& allocator) {
  ReplaceDeprecatedOps(graph);
  ReplacePrivateOps(graph);
  ASSIGN_OR_RETURN(FunctionLibrary functions,
                   ImportLibrary(*graph.mutable_library(), false, allocator));
  return ImportedGraph{.nodes = ImportNodes(*graph.mutable_node()),
                       .functions = std::move(functions)};
}

absl::StatusOr<FunctionLibrary> ImportLibraryBytes(std::string_view bytes, Allocator& allocator) {
  tensorflow::FunctionDefLibrary proto;
  RETURN_IF_ERROR(ParseBounded(bytes, proto, "the bytes are not a FunctionDefLibrary"));
  return ImportLibrary(proto, true, allocator);
}

absl::StatusOr<std::shared_ptr<const StoredFunction>> ImportDefinition(std::string_view bytes,
                                                                       Allocator& allocator) {
  tensorflow::FunctionDef proto;
  RETURN_IF_ERROR(ParseBounded(bytes, proto, "the bytes are not a FunctionDef"));
  return ImportFunction(proto, allocator);
}

absl::StatusOr<FunctionLibrary> ImportLibraryText(std::string_view text, Allocator& allocator) {
  tensorflow::FunctionDefLibrary proto;
  RETURN_IF_ERROR(WithContext(ParseProtoText(text, UnknownFields::kRefuse, proto),
                              "the text is not a FunctionDefLibrary"));
  return ImportLibrary(proto, true, allocator);
}

}  // namespace partita
