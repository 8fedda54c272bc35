// GPU kernels for FusedBatchNorm and its gradient. Training uses cuDNN, while inference is a
// generated kernel. The reserve_space outputs are the mean and the variance, as on the CPU, so the
// gradient may run on another device.

#include "absl/strings/str_format.h"
#include "kernels/gpu/all_kernels.h"
#include "kernels/gpu/images.h"
#include "kernels/gpu/pointwise.h"
#include "kernels/gpu/reducer.h"
#include "kernels/gpu/source.h"

namespace partita::gpu {
namespace {

constexpr DType kFloat = DType::kFloat32;

struct Layout {
  static absl::StatusOr<Layout> Of(const OpContext& op) {
    // cuDNN puts the batch on an axis of its grid.
    constexpr int64_t kMaxBatch = 65535;
    const Shape& shape = op.shape(0);
    const bool channels_first = IsChannelsFirst(op.attrs());
    const int axis = channels_first ? 1 : shape.rank() - 1;
    if (!SuitsLibraries(shape) || shape[0] > kMaxBatch) return Declined();
    const int64_t samples = shape.num_elements() / shape[axis];
    if (samples < 2 && op.attrs().Bool("is_training")) return Declined();
    Layout layout{
        .whole = Operand::Dense(kFloat, shape),
        .spread = {kFloat, StridedView::Repeat(shape.dims())},
        .vector = Operand::Dense(kFloat, {shape[axis]}),
        .other_axes = AxisSet().set().reset(axis),
        .samples = samples,
        .call = {.images = {.sizes = {static_cast<int>(shape[0]), static_cast<int>(shape[axis]),
                                      static_cast<int>(samples / shape[0]), 1},
                            .channels_first = channels_first},
                 .epsilon = op.attrs().Float("epsilon")},
        .epsilon = Literal(op.attrs().Float("epsilon"))};
    layout.spread.view.strides[axis] = 1;
    return layout;
  }

  Operand whole;
  // A vector with an element for each channel: `spread` broadcasts it to the images, and `vector`
  // is the vector itself.
  Operand spread;
  Operand vector;
  AxisSet other_axes;
  int64_t samples = 0;
  BatchNormCall call;
  std::string epsilon;
};

absl::Status ClearLastReserve(const Pointwise& clear, KernelContext& context) {
  if (context.num_outputs() < 6) return absl::OkStatus();
  return clear.Run(LauncherOf(context), {&context.output(5)});
}

// Gives output 0 a buffer of its own if it shares one with an input, since cuDNN may not work in
// place.
absl::Status SeparateOutput(KernelContext& context) {
  const auto is_output = [&](const Tensor* input) {
    return input->data() == context.output(0).data();
  };
  if (std::ranges::none_of(context.inputs(), is_output)) return absl::OkStatus();
  return context.AllocateOutput(0, context.input(0).shape().dims());
}

absl::StatusOr<Kernel> MakeFrozen(const Layout& layout) {
  const Operand& spread = layout.spread;
  ASSIGN_OR_RETURN(const Pointwise normalize,
                   Pointwise::Create({layout.whole, spread, spread, spread, spread}, {layout.whole},
                                     absl::StrCat("y0 = (x0 - x3) * (x1 / sqrt(x4 + ",
                                                  layout.epsilon, ")) + x2;")));
  return [normalize, clear = Pointwise::Zeros(kFloat, {})](KernelContext& context) -> absl::Status {
    Tensors tensors(context.inputs().begin(), context.inputs().end());
    tensors.push_back(&context.output(0));
    RETURN_IF_ERROR(normalize.Run(LauncherOf(context), tensors));
    context.output(1) = context.output(3) = context.input(3);
    context.output(2) = context.output(4) = context.input(4);
    return ClearLastReserve(clear, context);
  };
}

struct Training {
  Pointwise clear_statistics;
  Thunk normalize;
  // Computes the new running statistics and the biased variance. It reads the batch's mean and
  // unbiased variance and, if `has_history`, the old running statistics.
  Pointwise update;
  bool has_history = false;
  Pointwise clear_reserve;
};

absl::Status Train(const Training& training, KernelContext& context) {
  Launcher& launcher = LauncherOf(context);
  const Tensor& mean = context.output(3);
  const Tensor& variance = context.output(4);
  RETURN_IF_ERROR(SeparateOutput(context));
  RETURN_IF_ERROR(training.clear_statistics.Run(launcher, {&mean, &variance}));
  RETURN_IF_ERROR(
      launcher.Launch(training.normalize, {&context.input(0), &context.input(1), &context.input(2),
                                           &context.output(0), &mean, &variance}));
  Tensors tensors = {&mean, &variance};
  if (training.has_history) tensors.insert(tensors.end(), {&context.input(3), &context.input(4)});
  tensors.insert(tensors.end(), {&context.output(1), &context.output(2), &variance});
  RETURN_IF_ERROR(training.update.Run(launcher, tensors));
  return ClearLastReserve(training.clear_reserve, context);
}

absl::StatusOr<Kernel> MakeForward(const OpContext& op) {
  ASSIGN_OR_RETURN(const Layout layout, Layout::Of(op));
  if (!op.attrs().Bool("is_training")) return MakeFrozen(layout);
  const float weight = op.attrs().Float("exponential_avg_factor");
  Training training{.normalize = Thunk(LibraryCall(layout.call)),
                    .has_history = weight != 1,
                    .clear_reserve = Pointwise::Zeros(kFloat, {})};
  ASSIGN_OR_RETURN(training.clear_statistics,
                   Pointwise::Create({}, Operands(2, layout.vector), "y0 = y1 = 0;"));
  std::string body = "y0 = x0; y1 = x1;";
  if (training.has_history) {
    body = absl::StrFormat(
        "const float w = %s; y0 = (1 - w) * x2 + w * x0; y1 = (1 - w) * x3 + w * x1;",
        Literal(weight));
  }
  const double bias = 1 - 1.0 / static_cast<double>(layout.samples);
  absl::StrAppend(&body, "y2 = x1 * ", Literal(static_cast<float>(bias)), ";");
  ASSIGN_OR_RETURN(training.update,
                   Pointwise::Create(Operands(training.has_history ? 4 : 2, layout.vector),
                                     Operands(3, layout.vector), body));
  return MakeKernel(Train, std::move(training));
}

// The inputs are dy, x, the scale, the mean and the variance.
absl::StatusOr<Kernel> MakeFrozenGradient(const Layout& layout) {
  const Operand& spread = layout.spread;
  ASSIGN_OR_RETURN(
      const Pointwise spread_back,
      Pointwise::Create({layout.whole, layout.whole, spread, spread, spread},
                        Operands(2, layout.whole),
                        absl::StrCat("const float scaled = x0 / sqrt(x4 + ", layout.epsilon,
                                     "); y0 = scaled * x2; y1 = scaled * (x1 - x3);")));
  const Reducer sum("Sum", kFloat, Shape(layout.whole.view.dims), layout.other_axes);
  return [spread_back, sum](KernelContext& context) -> absl::Status {
    Launcher& launcher = LauncherOf(context);
    // This sum comes first, since the input's gradient may overwrite the output's.
    RETURN_IF_ERROR(sum.Run(launcher, context.input(0), context.output(2)));
    ASSIGN_OR_RETURN(const Tensor terms, context.Allocate(kFloat, context.input(0).shape()));
    Tensors tensors(context.inputs().begin(), context.inputs().begin() + 5);
    tensors.insert(tensors.end(), {&context.output(0), &terms});
    RETURN_IF_ERROR(spread_back.Run(launcher, tensors));
    return sum.Run(launcher, terms, context.output(1));
  };
}

absl::StatusOr<Kernel> MakeGradient(const OpContext& op) {
  ASSIGN_OR_RETURN(Layout layout, Layout::Of(op));
  if (!op.attrs().Bool("is_training")) return MakeFrozenGradient(layout);
  layout.call.is_gradient = true;
  ASSIGN_OR_RETURN(const Pointwise invert,
                   Pointwise::Create({layout.vector}, {layout.vector},
                                     absl::StrCat("y0 = 1 / sqrt(x0 + ", layout.epsilon, ");")));
  return [invert, thunk = Thunk(LibraryCall(layout.call))](KernelContext& context) -> absl::Status {
    RETURN_IF_ERROR(SeparateOutput(context));
    ASSIGN_OR_RETURN(const Tensor inverse, context.Allocate(kFloat, context.input(4).shape()));
    RETURN_IF_ERROR(invert.Run(LauncherOf(context), {&context.input(4), &inverse}));
    return LauncherOf(context).Launch(
        thunk, {&context.input(1), &context.input(0), &context.input(2), &context.input(3),
                &inverse, &context.output(0), &context.output(1), &context.output(2)});
  };
}

}  // namespace

void AddBatchNormKernels(GpuKernels& kernels) {
  kernels.Add({"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"},
              {.factory = MakeForward, .dtypes = {kFloat}});
  kernels.Add({"FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3"},
              {.factory = MakeGradient, .dtypes = {kFloat}});
}

}  // namespace partita::gpu
