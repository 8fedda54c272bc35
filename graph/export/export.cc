#include "graph/export/export.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "compat/graph.pb.h"
#include "formats/tensor/tensor_proto.h"
#include "graph/export/control_dependencies.h"
#include "graph/import/attr_proto.h"
#include "graph/import/function_proto.h"
#include "graph/ir/node_errors.h"

namespace partita {
namespace {

namespace tf = tensorflow;
using FindCallee = absl::FunctionRef<absl::StatusOr<const ExportedFunction*>(int)>;

constexpr size_t kHashDigits = 16;

// Makes valid, unique names. Arguments and nodes share one namespace.
class Names {
 public:
  std::string ForArgument(std::string_view wanted) {
    return Unique(Clean(absl::AsciiStrToLower(wanted), "", "arg"));
  }
  std::string ForNode(std::string_view wanted) { return Unique(Clean(wanted, "/.-", "node")); }

  static std::string Clean(std::string_view wanted, std::string_view marks, std::string_view stem) {
    std::string name(wanted);
    for (char& c : name) {
      if (!absl::ascii_isalnum(c) && !absl::StrContains(marks, c)) c = '_';
    }
    return !name.empty() && absl::ascii_isalpha(name[0]) ? name : absl::StrCat(stem, name);
  }

 private:
  std::string Unique(const std::string& wanted) {
    std::string name = wanted;
    while (!taken_.insert(name).second) name = absl::StrCat(wanted, "_", ++suffixes_[wanted]);
    return name;
  }

  std::set<std::string> taken_;
  std::map<std::string, int> suffixes_;
};

std::string_view CallerOp(const OpDef& def, bool is_stateful) {
  if (def.Is(kIf)) return is_stateful ? "If" : "StatelessIf";
  if (def.Is(kCase)) return is_stateful ? "Case" : "StatelessCase";
  if (def.Is(kWhile)) return is_stateful ? "While" : "StatelessWhile";
  return is_stateful ? "StatefulPartitionedCall" : "PartitionedCall";
}

Attrs CallerAttrs(const Node& node, std::vector<FunctionRef> callees) {
  Attrs attrs;
  std::vector<DType> inputs = DTypesOf(node.operation->inputs);
  if (node.Is(kWhile)) {
    attrs.Set("T", std::move(inputs));
    attrs.Set("cond", callees[0]);
    attrs.Set("body", callees[1]);
    return attrs;
  }
  if (node.Is(kIf)) {
    attrs.Set("Tcond", inputs[0]);
    attrs.Set("then_branch", callees[0]);
    attrs.Set("else_branch", callees[1]);
  } else if (node.Is(kCase)) {
    attrs.Set("branches", std::move(callees));
  } else {
    attrs.Set("f", callees[0]);
  }
  if (!node.Is(kCall)) inputs.erase(inputs.begin());
  attrs.Set("Tin", std::move(inputs));
  attrs.Set("Tout", DTypesOf(node.operation->outputs));
  return attrs;
}

class Exporter {
 public:
  Exporter(const Graph& graph, FindCallee callee)
      : graph_(graph), callee_(callee), dependencies_(graph) {}

  absl::StatusOr<tf::FunctionDef> Run(const FunctionHeader& header) {
    function_.mutable_signature()->set_description(header.description);
    RETURN_IF_ERROR(EncodeAttrs(header.attrs, function_));
    for (int i = 0; i < std::ssize(graph_.arg_types); ++i) AddInput(header, i);
    std::vector<std::string> outputs;
    for (size_t i = 0; i < graph_.results.size(); ++i) {
      const bool is_named = i < header.output_names.size();
      outputs.push_back(names_.ForArgument(is_named ? header.output_names[i] : "output"));
    }
    for (int i = 0; i < std::ssize(graph_.nodes); ++i)
      RETURN_IF_ERROR(WithNodeContext(AddNode(i), graph_.nodes[i]));
    for (size_t i = 0; i < outputs.size(); ++i) {
      tf::OpDef::ArgDef& output = *function_.mutable_signature()->add_output_arg();
      output.set_name(outputs[i]);
      output.set_type(static_cast<tf::DataType>(graph_.TypeOf(graph_.results[i])));
      (*function_.mutable_ret())[outputs[i]] = NameOf(graph_.results[i]);
    }
    return std::move(function_);
  }

 private:
  void AddInput(const FunctionHeader& header, int index) {
    tf::OpDef::ArgDef& input = *function_.mutable_signature()->add_input_arg();
    const bool is_named = index < std::ssize(header.input_names);
    input.set_name(names_.ForArgument(is_named ? header.input_names[index] : "input"));
    input.set_type(static_cast<tf::DataType>(graph_.arg_types[index]));
    if (index >= std::ssize(header.input_hints)) return;
    const StoredFunction::InputHint& hint = header.input_hints[index];
    const auto attr = [&](std::string_view name) -> tf::AttrValue& {
      return (*(*function_.mutable_arg_attr())[index].mutable_attr())[name];
    };
    if (!hint.default_variable.empty()) attr(kDefaultVariableAttr).set_s(hint.default_variable);
    if (hint.variable_dtype != DType::kInvalid) {
      auto& value = *input.add_handle_data();
      value.set_dtype(static_cast<tf::DataType>(hint.variable_dtype));
      EncodePartialShape(hint.shape, *value.mutable_shape());
    } else if (hint.shape.has_rank()) {
      EncodePartialShape(hint.shape, *attr(kShapesAttr).mutable_list()->add_shape());
    }
  }

  std::string NameOf(Value value) const {
    if (value.is_argument()) return function_.signature().input_arg(value.index).name();
    const std::vector<Port>& ports = graph_.nodes[value.node].operation->outputs;
    const ArgDef* arg = ports[value.index].arg;
    const int64_t first = std::ranges::find(ports, arg, &Port::arg) - ports.begin();
    return absl::StrCat(function_.node_def(value.node).name(), ":", arg->name, ":",
                        value.index - first);
  }

  absl::Status AddNode(int index) {
    const Node& node = graph_.nodes[index];
    Attrs attrs = node.attrs();
    std::string_view op = node.def().name;
    bool is_stateful = node.Is(kStateful);
    if (node.def().RunsFunctions()) {
      std::vector<FunctionRef> callees;
      is_stateful = false;
      for (const int function : node.callees) {
        ASSIGN_OR_RETURN(const ExportedFunction* exported, callee_(function));
        callees.push_back(exported->ref);
        is_stateful |= exported->is_stateful;
      }
      op = CallerOp(node.def(), is_stateful);
      attrs = CallerAttrs(node, std::move(callees));
    }
    if (!node.gradient_op.empty()) attrs.Set("_gradient_op_type", node.gradient_op);

    tf::NodeDef& proto = *function_.add_node_def();
    const std::string& name = node.origin->name;
    proto.set_name(names_.ForNode(name.empty() ? op : name));
    proto.set_op(op);
    proto.set_device(node.device);
    for (const Value input : node.inputs) proto.add_input(NameOf(input));
    const bool has_effect = is_stateful && (node.Is(kHasEffect) || node.def().RunsFunctions());
    if (is_stateful) {
      function_.mutable_signature()->set_is_stateful(true);
      for (const int earlier : dependencies_.Add(index, has_effect))
        proto.add_input("^" + function_.node_def(earlier).name());
    }
    if (has_effect || node.must_run) {
      function_.mutable_signature()->add_control_output(proto.name());
      (*function_.mutable_control_ret())[proto.name()] = proto.name();
    }
    return EncodeAttrs(attrs, proto);
  }

  const Graph& graph_;
  FindCallee callee_;
  ControlDependencyTracker dependencies_;
  Names names_;
  tf::FunctionDef function_;
};

}  // namespace

absl::StatusOr<ExportedFunction> ExportFunction(const Graph& graph, const FunctionHeader& header,
                                                FindCallee callee) {
  tf::FunctionDefLibrary library;
  tf::FunctionDef& function = *library.add_function();
  ASSIGN_OR_RETURN(function, Exporter(graph, callee).Run(header));
  std::string name = header.name;
  if (name.empty()) {
    const std::string hash = Sha256(CanonicalBytes(function) + header.gradient);
    name = absl::StrCat(Names::Clean(graph.name, "", "function"), "_", hash.substr(0, kHashDigits));
  }
  function.mutable_signature()->set_name(name);
  if (!header.gradient.empty()) {
    tf::GradientDef& gradient = *library.add_gradient();
    gradient.set_function_name(name);
    gradient.set_gradient_func(header.gradient);
  }
  ExportedFunction exported{.ref = {.name = name},
                            .is_stateful = function.signature().is_stateful()};
  if (!library.SerializeToString(&exported.library))
    return ResourceExhausted("function '", name,
                             "' is larger than 2 GiB; keep its data in variables");
  return exported;
}

}  // namespace partita
