#include "graph/import/client_rewrites.h"

#include <algorithm>
#include <map>
#include <numbers>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "compat/graph.pb.h"
#include "kernels/ops/all_ops.h"
#include "tensor/heap_guard.h"

namespace partita {
namespace {

namespace tf = tensorflow;

std::string WithoutTask(std::string_view device) {
  std::string rest;
  for (const std::string_view part : absl::StrSplit(device, '/', absl::SkipEmpty())) {
    if (!part.starts_with("job:") && !part.starts_with("replica:") && !part.starts_with("task:"))
      absl::StrAppend(&rest, "/", part);
  }
  return rest;
}

// Strips the vendor prefix: _MklNativeConv2D gives Conv2D, and _MklNativeFusedMatMul _FusedMatMul.
std::string PlainOp(std::string_view op) {
  if (op == "_EagerConst") return "Identity";
  if (op == "_HostSend") return "_Send";
  std::string_view rest = op;
  if (!absl::ConsumePrefix(&rest, "_MklNative") && !absl::ConsumePrefix(&rest, "_Mkl"))
    return std::string(op);
  if (AllOps().Find(rest) != nullptr) return std::string(rest);
  return rest.starts_with("Fused") ? absl::StrCat("_", rest) : std::string(op);
}

void ReplaceOp(tf::NodeDef& node) {
  if (node.op().starts_with('_')) node.set_op(PlainOp(node.op()));
}

// A function names a tensor `node:output:index`, and a graph `node:index`.
enum class Scope : uint8_t { kFunction, kGraph };

// Builds the nodes that replace one fused node. The last of them takes the fused node's name, so
// control inputs that refer to it stay valid.
class Expansion {
 public:
  Expansion(const tf::NodeDef& fused, Scope scope) : fused_(fused), scope_(scope) {
    for (const std::string& input : fused.input())
      (input.starts_with('^') ? controls_ : inputs_).push_back(input);
  }

  // Returns false if the node, or one of its fused steps, is of an unknown kind.
  bool Run() {
    // Each new node copies the attributes and control inputs, so their size is limited. Real fused
    // nodes are far smaller.
    constexpr size_t kMaxBytes = 64 << 10;
    constexpr int kMaxSteps = 16;
    if (fused_.ByteSizeLong() > kMaxBytes || HeapGuard::IsAlarmed() ||
        Attr("fused_ops").list().s_size() + Attr("op_names").list().s_size() > kMaxSteps) {
      return false;
    }
    if (fused_.op() == "_MklSwish") return Finish(Activate("_MklSwish", TakeInput()));
    if (fused_.op() == "_UnaryOpsComposition") return ComposeUnaryOps();
    if (fused_.op() == "_TensorToHashBucketFast") return HashIntegers();
    if (!fused_.op().starts_with("_Fused")) return false;
    const std::string op = fused_.op().substr(std::size("_Fused") - 1);
    if (op != "MatMul" && op != "Conv2D" && op != "DepthwiseConv2dNative") return false;
    const std::string first = TakeInput();
    std::string value = Add(op, {first, TakeInput()});
    for (const std::string& step : Attr("fused_ops").list().s()) value = Apply(step, value);
    return Finish(value);
  }

  std::vector<tf::NodeDef>& nodes() { return nodes_; }

 private:
  const tf::AttrValue& Attr(const std::string& name) const {
    const auto found = fused_.attr().find(name);
    return found != fused_.attr().end() ? found->second : tf::AttrValue::default_instance();
  }

  std::string TakeInput() {
    is_known_ &= taken_ < inputs_.size();
    return is_known_ ? inputs_[taken_++] : "";
  }

  // Adds a node and returns the name of its first output. The node gets all of the fused node's
  // attributes, and its op ignores those that it does not know.
  std::string Add(const std::string& op, const std::vector<std::string>& inputs) {
    tf::NodeDef& node = nodes_.emplace_back();
    node.set_name(absl::StrCat(fused_.name(), "/part_", nodes_.size()));
    node.set_op(op);
    node.set_device(fused_.device());
    *node.mutable_attr() = fused_.attr();
    node.mutable_input()->Add(inputs.begin(), inputs.end());
    node.mutable_input()->Add(controls_.begin(), controls_.end());
    if (scope_ == Scope::kGraph) return node.name();
    return absl::StrCat(node.name(), ":", AllOps().Get(op).outputs[0].name, ":0");
  }

  tf::AttrValue& LastAttr(const std::string& name) { return (*nodes_.back().mutable_attr())[name]; }

  std::string Constant(double number) {
    const std::string wide = Add("Const", {});
    LastAttr("dtype").set_type(tf::DT_DOUBLE);
    LastAttr("value").mutable_tensor()->set_dtype(tf::DT_DOUBLE);
    LastAttr("value").mutable_tensor()->add_double_val(number);
    std::string narrow = Add("Cast", {wide});
    LastAttr("SrcT").set_type(tf::DT_DOUBLE);
    LastAttr("DstT") = Attr("T");
    return narrow;
  }

  std::string Scaled(const std::string& value, double factor) {
    return Add("Mul", {value, Constant(factor)});
  }

  // Computes 0.5 * value * (1 + gate), which is the form of both kinds of GELU.
  std::string Gated(const std::string& value, const std::string& gate) {
    return Add("Mul", {Scaled(value, 0.5), Add("AddV2", {gate, Constant(1)})});
  }

  std::string Activate(const std::string& op, const std::string& value) {
    using std::numbers::sqrt2;
    if (op == "_MklSwish") return Add("Mul", {value, Add("Sigmoid", {value})});
    if (op == "GeluExact") return Gated(value, Add("Erf", {Scaled(value, 1 / sqrt2)}));
    if (op == "GeluApproximate") {
      const std::string cube = Add("Mul", {Add("Square", {value}), value});
      const std::string sum = Add("AddV2", {value, Scaled(cube, 0.044715)});
      return Gated(value, Add("Tanh", {Scaled(sum, sqrt2 * std::numbers::inv_sqrtpi)}));
    }
    is_known_ &= op == "Relu" || op == "Relu6" || op == "Elu" || op == "LeakyRelu" ||
                 op == "Tanh" || op == "Sigmoid";
    if (!is_known_) return "";
    std::string result = Add(op, {value});
    if (Attr("leakyrelu_alpha").has_f()) LastAttr("alpha") = Attr("leakyrelu_alpha");
    return result;
  }

  std::string Apply(const std::string& step, const std::string& value) {
    if (step == "BiasAdd") return Add(step, {value, TakeInput()});
    if (step == "Add") return Add("AddV2", {value, TakeInput()});
    if (step != "FusedBatchNorm") return Activate(step, value);
    std::string result = Add(step, {value, TakeInput(), TakeInput(), TakeInput(), TakeInput()});
    LastAttr("is_training").set_b(false);
    return result;
  }

  bool ComposeUnaryOps() {
    std::string value = TakeInput();
    for (const std::string& op : Attr("op_names").list().s()) {
      const OpDef* def = AllOps().Find(op);
      if (def == nullptr || def->outputs.size() != 1) return false;
      value = Add(op, {value});
    }
    return Finish(value);
  }

  bool HashIntegers() {
    const bool is_whole = Finish(Add("StringToHashBucketFast", {Add("AsString", {TakeInput()})}));
    LastAttr("T").set_type(tf::DT_INT64);
    return is_whole;
  }

  bool Finish(const std::string& value) {
    Add("Identity", {value});
    nodes_.back().set_name(fused_.name());
    return is_known_ && taken_ == inputs_.size();
  }

  const tf::NodeDef& fused_;
  Scope scope_;
  std::vector<std::string> inputs_;
  std::vector<std::string> controls_;
  size_t taken_ = 0;
  bool is_known_ = true;
  std::vector<tf::NodeDef> nodes_;
};

// Maps a node's name to the new name of its first output, for nodes whose op has changed.
using OutputNames = std::map<std::string, std::string, std::less<>>;

OutputNames ReplaceInBody(google::protobuf::RepeatedPtrField<tf::NodeDef>& body, Scope scope) {
  const auto is_private = [](const tf::NodeDef& node) { return node.op().starts_with('_'); };
  if (std::ranges::none_of(body, is_private)) return {};
  google::protobuf::RepeatedPtrField<tf::NodeDef> nodes;
  OutputNames outputs;
  for (tf::NodeDef& node : body) {
    const std::string before = node.op();
    ReplaceOp(node);
    if (Expansion expansion(node, scope); is_private(node) && expansion.Run()) {
      outputs[node.name()] = "output";
      for (tf::NodeDef& part : expansion.nodes()) nodes.Add(std::move(part));
      continue;
    }
    const OpDef* def = node.op() != before ? AllOps().Find(node.op()) : nullptr;
    if (def != nullptr && def->outputs.size() == 1) outputs[node.name()] = def->outputs[0].name;
    nodes.Add(std::move(node));
  }
  body.Swap(&nodes);
  return outputs;
}

void ReplaceInFunction(tf::FunctionDef& function) {
  const OutputNames outputs = ReplaceInBody(*function.mutable_node_def(), Scope::kFunction);
  if (outputs.empty()) return;
  const auto rename = [&](std::string& tensor) {
    std::vector<std::string> parts = absl::StrSplit(tensor, ':');
    const auto found = outputs.find(parts[0]);
    if (found == outputs.end() || parts.size() < 2) return;
    parts[1] = found->second;
    tensor = absl::StrJoin(parts, ":");
  };
  for (tf::NodeDef& node : *function.mutable_node_def())
    std::ranges::for_each(*node.mutable_input(), rename);
  for (auto& [name, tensor] : *function.mutable_ret()) rename(tensor);
}

}  // namespace

void UndoClientRewrites(tf::NodeDef& node) {
  node.set_device(WithoutTask(node.device()));
  ReplaceOp(node);
}

void UndoClientRewrites(tf::FunctionDef& function) {
  for (tf::NodeDef& node : *function.mutable_node_def())
    node.set_device(WithoutTask(node.device()));
  ReplaceInFunction(function);
}

void ReplacePrivateOps(tf::GraphDef& graph) {
  ReplaceInBody(*graph.mutable_node(), Scope::kGraph);
  for (tf::FunctionDef& function : *graph.mutable_library()->mutable_function())
    ReplaceInFunction(function);
}

}  // namespace partita
