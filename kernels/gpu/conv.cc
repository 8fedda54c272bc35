// GPU kernels for convolutions and their gradients, on cuDNN. cuDNN orders a filter's axes
// differently from TensorFlow, and pads both ends of an axis alike, so copies make up the
// differences.

#include "kernels/ops/nn/conv.h"

#include <optional>

#include "kernels/gpu/all_kernels.h"
#include "kernels/gpu/images.h"
#include "kernels/gpu/view_copy.h"

namespace partita::gpu {
namespace {

// Converts the input, the filter or the output between TensorFlow's layout and cuDNN's.
struct Adapter {
  int64_t size = 0;
  // Zeroes cuDNN's form of the tensor before an operand is copied into it.
  Pointwise clear;
  // Copies an operand to cuDNN's form, or the result from it.
  ViewCopy copy;
};

struct Convolution {
  Thunk thunk;
  // Which of the input (0), the filter (1) and the output (2) is computed.
  int result = 0;
  std::array<std::optional<Adapter>, 3> adapters;
};

absl::Status Convolve(const Convolution& conv, KernelContext& context) {
  Launcher& launcher = LauncherOf(context);
  std::array<Tensor, 3> tensors;
  for (int i = 0; i < 3; ++i) {
    const Tensor& given = i == conv.result ? context.output(0) : context.input(i);
    const std::optional<Adapter>& adapter = conv.adapters[i];
    ASSIGN_OR_RETURN(tensors[i],
                     adapter ? context.Allocate(DType::kFloat32, {adapter->size}) : given);
    if (!adapter || i == conv.result) continue;
    RETURN_IF_ERROR(adapter->clear.Run(launcher, {&tensors[i]}));
    RETURN_IF_ERROR(adapter->copy.Run(launcher, given, tensors[i]));
  }
  RETURN_IF_ERROR(launcher.Launch(conv.thunk, {&tensors[0], &tensors[1], &tensors[2]}));
  const std::optional<Adapter>& adapter = conv.adapters[conv.result];
  return adapter ? adapter->copy.Run(launcher, tensors[conv.result], context.output(0))
                 : absl::OkStatus();
}

// `place` is where TensorFlow's tensor lies within the library's.
Adapter AdapterFor(const StridedView& place, int64_t size, bool is_result) {
  Adapter adapter{.size = size,
                  .copy = (is_result ? ViewCopy::Read : ViewCopy::Write)(DType::kFloat32, place)};
  if (size > Shape(place.dims).num_elements())
    adapter.clear = Pointwise::Zeros(DType::kFloat32, {size});
  return adapter;
}

StridedView FilterPlace(const ConvGeometry& conv) {
  const int64_t taps = conv.taps();
  const int64_t inputs = conv.group_inputs();
  const bool channels_first = conv.window.channels_first;
  return {.dims = {taps, inputs, conv.output_channels},
          .strides = {channels_first ? 1 : inputs, channels_first ? taps : 1, taps * inputs}};
}

// Makes the window's padding symmetric, by enlarging the images with what only one end has. Returns
// the view of the original pixels within the enlarged images.
absl::StatusOr<StridedView> EvenOutPadding(Window& window, int64_t channels) {
  Dims sizes = {window.batch};
  Dims firsts;
  Dims counts;
  for (WindowAxis& axis : window.axes) {
    counts.push_back(axis.input);
    const int64_t span = axis.input + 2 * axis.pad_before - axis.extent();
    const bool is_even = span >= 0 && span / axis.stride + 1 == axis.output;
    const int64_t common = is_even ? axis.pad_before : std::min(axis.pad_before, axis.pad_after);
    firsts.push_back(axis.pad_before - common);
    if (!is_even) axis.input += axis.pad_before + axis.pad_after - 2 * common;
    axis.pad_before = axis.pad_after = common;
    sizes.push_back(axis.input);
  }
  sizes.insert(window.channels_first ? sizes.begin() + 1 : sizes.end(), channels);
  const absl::StatusOr<Shape> padded = Shape::Create(sizes);
  if (!padded.ok() || !SuitsLibraries(*padded)) return Declined();
  StridedView place = StridedView::Of(*padded);
  for (int i = 0; i < 3; ++i)
    place.Narrow(i + (window.channels_first ? 2 : 1), firsts[i], counts[i]);
  return place;
}

template <ConvResult kResult>
absl::StatusOr<Kernel> MakeConv(const OpContext& op) {
  ASSIGN_OR_RETURN(const ConvGeometry conv, ConvGeometryOf(op, kResult));
  if (!SuitsLibraries(conv.input_shape) || !SuitsLibraries(conv.filter_shape) ||
      !SuitsLibraries(conv.output_shape) || !SuitsLibraries(conv.window))
    return Declined();
  Window window = conv.window;
  ASSIGN_OR_RETURN(const StridedView pixels, EvenOutPadding(window, conv.input_channels));

  using Result = ConvolutionCall::Result;
  constexpr bool kGivesInput = kResult == ConvResult::kInput;
  constexpr bool kGivesFilter = kResult == ConvResult::kFilter;
  const ConvolutionCall call{
      .result = kGivesInput    ? Result::kInput
                : kGivesFilter ? Result::kFilter
                               : Result::kOutput,
      .input = ImagesOf(window, window.batch, conv.input_channels, &WindowAxis::input),
      .filter = ImagesOf(window, conv.output_channels, conv.group_inputs(), &WindowAxis::taps),
      .output = ImagesOf(window, window.batch, conv.output_channels, &WindowAxis::output),
      .padding = AlongAxes(window, &WindowAxis::pad_before),
      .strides = AlongAxes(window, &WindowAxis::stride),
      .dilations = AlongAxes(window, &WindowAxis::dilation),
      .groups = static_cast<int>(conv.groups)};
  Convolution params{.thunk = Thunk(LibraryCall(call)),
                     .result = kGivesInput    ? 0
                               : kGivesFilter ? 1
                                              : 2};
  const int64_t padded_size = window.batch * window.input_pixels() * conv.input_channels;
  if (padded_size > conv.input_shape.num_elements())
    params.adapters[0] = AdapterFor(pixels, padded_size, kGivesInput);
  params.adapters[1] =
      AdapterFor(FilterPlace(conv), conv.filter_shape.num_elements(), kGivesFilter);
  return MakeKernel(Convolve, std::move(params));
}

template <ConvResult kResult>
GpuKernel ConvKernel() {
  return {.factory = MakeConv<kResult>,
          .dtypes = {DType::kFloat32},
          .multiplications = [](const OpContext& op) -> int64_t {
            const absl::StatusOr<ConvGeometry> conv = ConvGeometryOf(op, kResult);
            return conv.ok() ? conv->Multiplications() : 0;
          }};
}

}  // namespace

void AddConvKernels(GpuKernels& kernels) {
  kernels.Add({"Conv", "Conv2D", "Conv3D", "DepthwiseConv2dNative"},
              ConvKernel<ConvResult::kOutput>());
  kernels.Add({"Conv2DBackpropInput", "Conv2DBackpropInputV2", "Conv3DBackpropInputV2",
               "DepthwiseConv2dNativeBackpropInput"},
              ConvKernel<ConvResult::kInput>());
  kernels.Add({"Conv2DBackpropFilter", "Conv2DBackpropFilterV2", "Conv3DBackpropFilterV2",
               "DepthwiseConv2dNativeBackpropFilter"},
              ConvKernel<ConvResult::kFilter>());
}

}  // namespace partita::gpu
