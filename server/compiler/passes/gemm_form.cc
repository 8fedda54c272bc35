#include "server/compiler/passes/gemm_form.h"

#include <algorithm>

#include "kernels/cpu/gemm/backend_choice.h"
#include "kernels/framework/op_role.h"
#include "kernels/ops/array/pad.h"
#include "kernels/ops/array/rearrange.h"
#include "kernels/ops/math/reduction.h"
#include "server/compiler/analysis/graph_queries.h"
#include "server/compiler/analysis/known_inputs.h"

namespace partita {
namespace {

// This is far more than can be allocated. The padded or packed form of a smaller tensor still has a
// valid shape.
constexpr int64_t kMostElements = int64_t{1} << 40;

const Node* StaticProducer(const Graph& graph, Value value, OpRole role) {
  if (value.is_argument()) return nullptr;
  const Node& producer = graph.nodes[value.node];
  return producer.Is(role) && IsStatic(graph, producer) ? &producer : nullptr;
}

// An operand as a strided view. If a Transpose makes the operand, the source is its input.
struct Strided {
  Value source;
  Dims strides;
};

Strided LookThroughTranspose(const GemmMatchContext& context, Value value) {
  const Graph& graph = context.graph;
  const Node* transpose = StaticProducer(graph, value, OpRole::kTranspose);
  if (transpose == nullptr || context.is_taken[value.node])
    return {value, KnownShape(graph, value)->Strides()};
  return {transpose->inputs[0], TransposeView(*StaticOp(graph, *transpose)).value().strides};
}

// For each axis of a Sum's input, its stride in the output. That is zero if the axis is summed.
Dims StridesAfterSum(const Graph& graph, const Node& sum) {
  const Shape& shape = *KnownShape(graph, sum.inputs[0]);
  const AxisSet is_summed = ReducedAxes(*StaticOp(graph, sum)).value();
  Dims after(shape.rank());
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (!is_summed[axis]) after[axis] = std::exchange(stride, stride * shape[axis]);
  }
  return after;
}

Dims StridesAfterTranspose(const Graph& graph, const Node& transpose) {
  const Dims order = Integers(*graph.ConstantOf(transpose.inputs[1]));
  const Dims strides = transpose.output_shapes[0].value().Strides();
  Dims after(order.size());
  for (size_t axis = 0; axis < order.size(); ++axis)
    after[(order[axis] + std::ssize(order)) % std::ssize(order)] = strides[axis];
  return after;
}

ContractionAxes AxesOf(const OpContext& op, const Shape& result, const OperandStrides& strides) {
  if (op.operation().def->role == OpRole::kEinsum)
    return EinsumAxes(EinsumGeometry::Of(op).value(), op.shape(0), op.shape(1), strides);
  return MatMulAxes(MatMulGeometryOf(op).value().gemm, op.shape(0), op.shape(1), result, strides);
}

// An einsum sums over an axis that only one operand has before it multiplies.
bool IsSummedFirst(const ContractionAxis& axis) {
  return axis.size > 1 && axis.c == 0 && (axis.a == 0 || axis.b == 0);
}

// `axes` are those of a GEMM together with the Sum after it, and `own_axes` those of the GEMM
// alone. The rounding rules require its own sums to be finished before the Sum adds them up.
// Returns false if the kernel cannot do that.
bool KeepSumsApart(const ContractionAxes& own_axes, const ContractionAxes& axes,
                   Contraction& contraction) {
  ContractionAxes own_depth;
  ContractionAxes depth;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i].size > 1 && axes[i].c == 0)
      (own_axes[i].c == 0 ? own_depth : depth).push_back(axes[i]);
  }
  if (depth.empty() || own_depth.empty()) return true;
  if (own_depth.size() > 1 || own_depth[0].size > Contraction::kMaxSeparateRun) return false;
  depth.push_back(own_depth[0]);
  contraction.depth = std::move(depth);
  contraction.has_separate_runs = true;
  return true;
}

std::optional<GemmForm> MatrixForm(const GemmMatchContext& context, int index,
                                   const Dims& result_strides, int64_t result_size) {
  const Graph& graph = context.graph;
  const Node& node = graph.nodes[index];
  const Shape& result = node.output_shapes[0].value();
  Strided a = LookThroughTranspose(context, node.inputs[0]);
  Strided b = LookThroughTranspose(context, node.inputs[1]);
  const StaticOp op(graph, node);
  const ContractionAxes own_axes = AxesOf(*op, result, {a.strides, b.strides, result.Strides()});
  if (std::ranges::any_of(own_axes, IsSummedFirst)) return std::nullopt;
  ContractionAxes axes = AxesOf(*op, result, {a.strides, b.strides, result_strides});
  std::optional<Contraction> contraction = Contraction::Of(axes);
  if (!contraction && node.Is(OpRole::kEinsum)) {
    for (ContractionAxis& axis : axes) std::swap(axis.a, axis.b);
    std::swap(a, b);
    contraction = Contraction::Of(axes);
  }
  if (!contraction || !KeepSumsApart(own_axes, axes, *contraction)) return std::nullopt;
  // An einsum can put its results on a diagonal.
  const int64_t count =
      Volume(contraction->batch) * Volume(contraction->rows) * contraction->columns.size;
  if (count != result_size) return std::nullopt;
  return GemmForm{.method = GemmForm::Direct{*std::move(contraction)},
                  .a = a.source,
                  .b = b.source,
                  .nodes = {index}};
}

// Like MatrixForm, but also absorbs the Transpose or the Sum that follows, if it can.
std::optional<GemmForm> WidestMatrixForm(const GemmMatchContext& context, int index) {
  const Graph& graph = context.graph;
  const int user = context.sole_users[index];
  const bool is_static = user >= 0 && IsStatic(graph, graph.nodes[user]);
  if (is_static &&
      (graph.nodes[user].Is(OpRole::kTranspose) || graph.nodes[user].Is(OpRole::kSum))) {
    const Node& next = graph.nodes[user];
    const Dims strides =
        next.Is(OpRole::kSum) ? StridesAfterSum(graph, next) : StridesAfterTranspose(graph, next);
    std::optional<GemmForm> form =
        MatrixForm(context, index, strides, next.output_shapes[0].value().num_elements());
    if (form && FillsVectors(std::get<GemmForm::Direct>(form->method).contraction)) {
      form->nodes.push_back(user);
      return form;
    }
  }
  const Shape& result = graph.nodes[index].output_shapes[0].value();
  return MatrixForm(context, index, result.Strides(), result.num_elements());
}

// If a Pad makes the images, adds its zeros to the window's padding and returns its input.
Value AbsorbPadding(const Graph& graph, Value images, ConvGeometry& conv) {
  const Node* pad = StaticProducer(graph, images, OpRole::kPadWithZeros);
  const int rank = conv.window.spatial_rank;
  if (pad == nullptr || conv.input_shape.rank() != rank + 2) return images;
  const Shape& unpadded = *KnownShape(graph, pad->inputs[0]);
  if (unpadded[0] != conv.input_shape[0] || unpadded[-1] != conv.input_shape[-1]) return images;
  const Paddings paddings = Paddings::Of(*StaticOp(graph, *pad)).value();
  for (int i = 1; i <= rank; ++i) {
    WindowAxis& axis = conv.window.axes[2 - rank + i];
    axis.input = unpadded[i];
    axis.pad_before += paddings.before[i];
    axis.pad_after += paddings.after[i];
  }
  conv.input_shape = unpadded;
  return pad->inputs[0];
}

// Returns the side of a Winograd tile, or zero unless the saving in multiplications pays for the
// transforms and the larger filter.
int64_t WinogradTileFor(const ConvGeometry& conv, bool is_filter_invariant) {
  constexpr int64_t kLeastChannels = 16;
  const int64_t least_tiles = is_filter_invariant ? 40 : 160;
  const auto is_plain_3 = [](const WindowAxis& axis) {
    return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  const Window& window = conv.window;
  if (window.spatial_rank != 2 || conv.groups != 1 || !is_plain_3(window.height()) ||
      !is_plain_3(window.width()) ||
      std::min(conv.input_channels, conv.output_channels) < kLeastChannels)
    return 0;
  for (const int64_t tile : {4, 2}) {
    const int64_t tiles =
        CeilDiv(window.height().output, tile) * CeilDiv(window.width().output, tile);
    const bool are_mostly_full = 4 * window.output_pixels() >= 3 * tiles * tile * tile;
    if (are_mostly_full && window.batch * tiles >= least_tiles) return tile;
  }
  return 0;
}

// The convolution that gives the input's gradient, where the window has no strides.
ConvGeometry Reversed(ConvGeometry conv) {
  for (WindowAxis& axis : conv.window.axes) {
    std::swap(axis.input, axis.output);
    axis.pad_before = axis.extent() - 1 - axis.pad_before;
    axis.pad_after = axis.extent() - 1 - axis.pad_after;
  }
  std::swap(conv.input_channels, conv.output_channels);
  std::swap(conv.input_shape, conv.output_shape);
  return conv;
}

// Locates the padding that adds no terms. `own` is the op's window before it absorbed a Pad.
std::vector<PaddedAxis> OwnPadding(const Window& own, const GemmForm::Border& border) {
  std::vector<PaddedAxis> padding;
  int64_t stride = border.images[-1];
  for (int i = 2; i >= 0; --i) {
    const WindowAxis& axis = own.axes[i];
    const int64_t size = border.before[i] + border.images[i + 1] + border.after[i];
    const int64_t end = axis.pad_before + axis.input;
    if (axis.pad_before > 0 || end < size)
      padding.push_back({.size = size, .stride = stride, .begin = axis.pad_before, .end = end});
    stride *= size;
  }
  return padding;
}

std::vector<int64_t> ZerosBetween(const Window& own, const Window& widened) {
  std::vector<int64_t> zeros;
  for (const int i : {1, 2}) {
    zeros.push_back(widened.axes[i].pad_before - own.axes[i].pad_before);
    zeros.push_back(widened.axes[i].pad_after - own.axes[i].pad_after);
  }
  return zeros;
}

std::optional<GemmForm> DirectForm(const ConvGeometry& conv, const Window& own, ConvResult result,
                                   const std::vector<Value>& inputs, int index) {
  std::optional<ConvAsContraction> form = ConvAsContraction::Of(conv, result);
  if (!form || !ShouldLowerConv(*form, result)) return std::nullopt;
  GemmForm::Direct direct{.contraction = std::move(form->contraction)};
  if (form->is_padded()) {
    Dims images = {conv.window.batch};
    for (const WindowAxis& axis : conv.window.axes) images.push_back(axis.input);
    images.push_back(conv.input_channels);
    direct.border = {Shape(std::move(images)), form->pad_before, form->pad_after};
    direct.contraction.padding = OwnPadding(own, *direct.border);
  }
  return GemmForm{
      .method = std::move(direct), .a = inputs[form->a], .b = inputs[form->b], .nodes = {index}};
}

std::optional<GemmForm> ConvForm(const GemmMatchContext& context, int index, ConvResult result) {
  const Graph& graph = context.graph;
  const Node& node = graph.nodes[index];
  ConvGeometry conv = ConvGeometryOf(*StaticOp(graph, node), result).value();
  if (conv.window.channels_first || conv.Multiplications() == 0) return std::nullopt;
  std::vector<Value> inputs = node.inputs;
  const Window own = conv.window;
  if (result == ConvResult::kOutput) {
    inputs[0] = AbsorbPadding(graph, inputs[0], conv);
  }
  GemmForm form{
      .a = inputs[result == ConvResult::kInput ? 2 : 0], .b = inputs[1], .nodes = {index}};
  if (result == ConvResult::kOutput && conv.is_channelwise() && conv.window.spatial_rank < 3) {
    form.method = GemmForm::Depthwise{conv, ZerosBetween(own, conv.window)};
    return form;
  }
  if (result != ConvResult::kFilter && context.allows_winograd) {
    const bool reverses = result == ConvResult::kInput;
    const ConvGeometry forward = reverses ? Reversed(conv) : conv;
    if (const int64_t tile = WinogradTileFor(forward, context.is_invariant(form.b))) {
      form.method = GemmForm::Winograd{forward, tile, reverses};
      return form;
    }
  }
  return DirectForm(conv, own, result, inputs, index);
}

}  // namespace

std::vector<int> FindSoleUsers(const Graph& graph) {
  const std::vector<int> uses = CountUses(graph);
  std::vector<int> users(graph.nodes.size(), -1);
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    for (const Value input : graph.nodes[index].inputs) {
      if (!input.is_argument() && uses[input.node] == 1) users[input.node] = index;
    }
  }
  return users;
}

std::optional<GemmForm> GemmForm::Of(const GemmMatchContext& context, int node) {
  const Graph& graph = context.graph;
  const Node& gemm = graph.nodes[node];
  const auto is_float = [](const Port& port) {
    return port.dtype == DType::kFloat32 || port.arg->is_host;
  };
  if (gemm.inputs.size() < 2 || IsOnGpu(gemm) || !IsStatic(graph, gemm) ||
      !std::ranges::all_of(gemm.operation->inputs, is_float) ||
      !is_float(gemm.operation->outputs[0]))
    return std::nullopt;
  const auto is_vast = [&](Value value) {
    return KnownShape(graph, value)->num_elements() > kMostElements;
  };
  if (is_vast({.node = node}) || std::ranges::any_of(gemm.inputs, is_vast)) return std::nullopt;
  switch (gemm.def().role) {
    case OpRole::kMatMul:
    case OpRole::kEinsum:
      if (gemm.inputs.size() != 2) return std::nullopt;
      return WidestMatrixForm(context, node);
    case OpRole::kConvolution:
      return ConvForm(context, node, ConvResult::kOutput);
    case OpRole::kConvolutionInputGradient:
      return ConvForm(context, node, ConvResult::kInput);
    case OpRole::kConvolutionFilterGradient:
      return ConvForm(context, node, ConvResult::kFilter);
    default:
      return std::nullopt;
  }
}

int64_t GemmForm::channels() const {
  if (const auto* direct = std::get_if<Direct>(&method)) return direct->contraction.columns.size;
  if (const auto* depthwise = std::get_if<Depthwise>(&method))
    return depthwise->conv.output_channels;
  return std::get<Winograd>(method).conv.output_channels;
}

}  // namespace partita
