#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "kernels/framework/attr_value.h"
#include "kernels/framework/op_role.h"
#include "kernels/framework/window.h"
#include "kernels/ops/math/elementwise.h"
#include "server/compiler/analysis/graph_queries.h"
#include "server/compiler/analysis/known_inputs.h"
#include "server/compiler/passes/passes.h"
#include "server/compiler/passes/shaped_rewriter.h"

namespace partita {
namespace {

bool AreAllElementsEqual(const Tensor& tensor) {
  const std::string_view bytes = tensor.bytes();
  const size_t width = DTypeSize(tensor.dtype());
  return bytes.substr(width) == bytes.substr(0, bytes.size() - width);
}

// Each rule returns the value that replaces the node's first output, or nothing if it does not
// apply.
class Simplifier {
 public:
  explicit Simplifier(const Graph& source)
      : source_(source), rewriter_(source), are_later_outputs_used_(source.nodes.size()) {
    const auto note = [&](const std::vector<Value>& values) {
      for (const Value value : values) {
        if (!value.is_argument() && value.index > 0) are_later_outputs_used_[value.node] = true;
      }
    };
    for (const Node& node : source.nodes) note(node.inputs);
    note(source.results);
  }

  Graph Run() {
    for (int index = 0; index < std::ssize(source_.nodes); ++index) {
      Node node = rewriter_.Mapped(index);
      rewriter_.SetOriginFrom(index);
      std::optional<Value> simpler;
      if (IsStatic(rewriter_.graph(), node) && !are_later_outputs_used_[index])
        simpler = Simplify(node);
      if (simpler) {
        rewriter_.Substitute(index, *simpler);
      } else {
        rewriter_.Replace(index, rewriter_.Add(std::move(node)));
      }
    }
    return rewriter_.Finish();
  }

 private:
  static const Shape& OutputShape(const Node& node) { return node.output_shapes[0].value(); }

  std::optional<Value> Simplify(const Node& node) {
    const Value first = node.inputs[0];
    const Shape& shape = OutputShape(node);
    const bool keeps_size = rewriter_.ShapeOf(first).num_elements() == shape.num_elements();
    if (node.Is(kReshapesInput)) return rewriter_.Reshaped(first, shape);
    if (node.Is(kElementwise)) return SimplifyElementwise(node);
    switch (node.def().role) {
      case OpRole::kTranspose:
        return SimplifyTranspose(node);
      case OpRole::kFill:
        return rewriter_.Broadcast(node.inputs[1], shape);
      case OpRole::kTile:
        if (!OnlyRepeatsSingles(rewriter_.ShapeOf(first), shape)) return std::nullopt;
        return rewriter_.Broadcast(first, shape);
      case OpRole::kBroadcast:
      case OpRole::kPadWithZeros:
      case OpRole::kSum:
      case OpRole::kMean:
      case OpRole::kReduceMax:
      case OpRole::kReduceMin:
        if (keeps_size) return rewriter_.Reshaped(first, shape);
        break;
      default:
        break;
    }
    if (!kWideFloats.contains(node.operation->outputs[0].dtype)) return std::nullopt;
    return Decompose(node);
  }

  static bool OnlyRepeatsSingles(const Shape& from, const Shape& to) {
    return std::ranges::equal(from.dims(), to.dims(), [](int64_t before, int64_t after) {
      return before == after || before == 1;
    });
  }

  std::optional<Value> SimplifyTranspose(const Node& node) {
    Value source = node.inputs[0];
    Dims order = Integers(*rewriter_.graph().ConstantOf(node.inputs[1]));
    if (std::ranges::any_of(order, [](int64_t axis) { return axis < 0; })) return std::nullopt;
    const Node* inner = rewriter_.ProducerOf(source);
    if (inner != nullptr && inner->Is(OpRole::kTranspose) && IsStatic(rewriter_.graph(), *inner)) {
      const Dims first = Integers(*rewriter_.graph().ConstantOf(inner->inputs[1]));
      for (int64_t& axis : order) axis = (first[axis] + std::ssize(first)) % std::ssize(first);
      source = inner->inputs[0];
    }
    const Shape shape = rewriter_.ShapeOf(source);
    Dims moved;
    for (const int64_t axis : order) {
      if (shape.dims()[axis] != 1) moved.push_back(axis);
    }
    if (std::ranges::is_sorted(moved)) return rewriter_.Reshaped(source, OutputShape(node));
    if (source == node.inputs[0]) return std::nullopt;
    return rewriter_.Op("Transpose", {source, rewriter_.Integers(order)});
  }

  // If the value is a broadcast, returns its source. Otherwise returns the value itself.
  Value Unbroadcast(Value value) {
    if (const Tensor* constant = rewriter_.graph().ConstantOf(value)) {
      if (constant->size() == 1 || !AreAllElementsEqual(*constant)) return value;
      return rewriter_.Constant(constant->View(0, {}));
    }
    const Node* producer = rewriter_.ProducerOf(value);
    const bool is_broadcast = producer != nullptr && producer->Is(OpRole::kBroadcast) &&
                              IsStatic(rewriter_.graph(), *producer);
    return is_broadcast ? producer->inputs[0] : value;
  }

  // Returns NaN unless the value is a float32 or float64 constant with one element.
  double NumberOf(Value value) const {
    const Tensor* constant = rewriter_.graph().ConstantOf(value);
    if (constant == nullptr || constant->size() != 1 || !kWideFloats.contains(constant->dtype()))
      return std::numeric_limits<double>::quiet_NaN();
    return constant->dtype() == DType::kFloat32 ? constant->scalar<float>()
                                                : constant->scalar<double>();
  }
  bool IsNumber(Value value, double number) const { return NumberOf(value) == number; }

  std::optional<Value> SimplifyArithmetic(const Node& node) {
    const Value x = node.inputs.front();
    const Value y = node.inputs.back();
    if (node.Is(OpRole::kCast) && rewriter_.graph().TypeOf(x) == node.operation->outputs[0].dtype)
      return x;
    if (node.Is(OpRole::kMultiply) && IsNumber(x, 1)) return y;
    const bool is_power = node.Is(OpRole::kPower);
    if ((node.Is(OpRole::kMultiply) || node.Is(OpRole::kDivide) || is_power) && IsNumber(y, 1))
      return x;
    if (is_power && IsNumber(y, 2)) return rewriter_.Op("Square", {x});
    if (is_power && IsNumber(y, 3)) return rewriter_.Op("Mul", {rewriter_.Op("Square", {x}), x});
    return std::nullopt;
  }

  // Broadcasts are sunk below the op, where a later op may make them unnecessary.
  std::optional<Value> SimplifyElementwise(const Node& node) {
    // Such an op returns a scalar, instead of failing, if the shapes do not broadcast.
    if (node.attrs().Has("incompatible_shape_error") &&
        !node.attrs().Bool("incompatible_shape_error"))
      return std::nullopt;
    Node smaller = node;
    for (Value& input : smaller.inputs) input = Unbroadcast(input);
    if (smaller.inputs != node.inputs && !rewriter_.InferShapes(smaller)) return std::nullopt;
    std::optional<Value> value = SimplifyArithmetic(smaller);
    if (!value && smaller.inputs == node.inputs) return std::nullopt;
    if (!value) value = rewriter_.Add(std::move(smaller))[0];
    return rewriter_.Broadcast(*value, OutputShape(node));
  }

  // Adds an elementwise op, simplified if possible.
  Value Apply(std::string_view op, std::vector<Value> inputs) {
    Node node = rewriter_.MakeNode(op, std::move(inputs));
    if (const std::optional<Value> simpler = SimplifyElementwise(node)) return *simpler;
    return rewriter_.Add(std::move(node))[0];
  }

  Value SumOverAllBut(Value value, int kept_axis) {
    Dims axes(rewriter_.ShapeOf(value).rank());
    std::iota(axes.begin(), axes.end(), 0);
    if (kept_axis >= 0) axes.erase(axes.begin() + kept_axis);
    return rewriter_.Op("Sum", {value, rewriter_.Integers(axes)});
  }

  // Reshapes a vector so that it broadcasts along every axis except `axis`.
  Value AlongAxis(Value vector, int axis, int rank) {
    Dims dims(rank - axis, 1);
    dims[0] = rewriter_.ShapeOf(vector).num_elements();
    return rewriter_.Reshaped(vector, Shape(std::move(dims)));
  }

  int BiasAxisOf(const Node& node) const { return BiasAxis(*StaticOp(rewriter_.graph(), node)); }

  // Writes an op in terms of those that the later passes fuse.
  std::optional<Value> Decompose(const Node& node) {
    const std::vector<Value>& in = node.inputs;
    const DType dtype = node.operation->outputs[0].dtype;
    const Shape first = rewriter_.ShapeOf(in[0]);
    switch (node.def().role) {
      case OpRole::kBiasAdd:
        return Apply("AddV2", {in[0], AlongAxis(in[1], BiasAxisOf(node), first.rank())});
      case OpRole::kBiasAddGrad:
        return SumOverAllBut(in[0], BiasAxisOf(node));
      case OpRole::kAddN:
        return std::accumulate(in.begin() + 1, in.end(), in[0],
                               [&](Value sum, Value term) { return Apply("AddV2", {sum, term}); });
      case OpRole::kClip:
        // ClipByValue ignores a bound that is NaN, which Minimum and Maximum do not. Given two
        // zeros it keeps its input, and they keep their second operand, which decides the order
        // here.
        if (std::isnan(NumberOf(in[1])) || std::isnan(NumberOf(in[2]))) return std::nullopt;
        return Apply("Maximum", {in[1], Apply("Minimum", {in[2], in[0]})});
      case OpRole::kSelect:
        if (first.rank() != 0 && first != OutputShape(node)) return std::nullopt;
        return Apply("SelectV2", in);
      case OpRole::kMean: {
        const int64_t count = first.num_elements() / OutputShape(node).num_elements();
        const Value sum = rewriter_.Op("Sum", in, node.attrs());
        return Apply("RealDiv", {sum, rewriter_.Scalar(dtype, static_cast<double>(count))});
      }
      case OpRole::kL2Loss:
        return SumOverAllBut(Apply("Mul", {Apply("Square", in), rewriter_.Scalar(dtype, 0.5)}), -1);
      case OpRole::kBatchNorm:
        if (node.attrs().Bool("is_training")) return std::nullopt;
        return DecomposeBatchNorm(node);
      default:
        return std::nullopt;
    }
  }

  Value DecomposeBatchNorm(const Node& node) {
    const std::vector<Value>& in = node.inputs;
    const int rank = OutputShape(node).rank();
    const int axis = IsChannelsFirst(node.attrs()) ? 1 : rank - 1;
    const Value epsilon = rewriter_.Scalar(DType::kFloat32, node.attrs().Float("epsilon"));
    const Value scale = Apply("Mul", {Apply("Rsqrt", {Apply("AddV2", {in[4], epsilon})}), in[1]});
    const Value centred = Apply("Sub", {in[0], AlongAxis(in[3], axis, rank)});
    const Value scaled = Apply("Mul", {centred, AlongAxis(scale, axis, rank)});
    return Apply("AddV2", {scaled, AlongAxis(in[2], axis, rank)});
  }

  const Graph& source_;
  ShapedRewriter rewriter_;
  std::vector<bool> are_later_outputs_used_;
};

}  // namespace

Graph Simplify(const Graph& graph) { return Simplifier(graph).Run(); }

}  // namespace partita
