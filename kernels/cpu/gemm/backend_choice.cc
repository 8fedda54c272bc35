#include "kernels/cpu/gemm/backend_choice.h"

#include <algorithm>

namespace partita {
namespace {

// A call of oneDNN costs a few microseconds, which it makes up for from about this many
// multiplications. That is sooner for a convolution, since our direct method is many small GEMMs.
constexpr int64_t kLeastGemmWork = 1 << 22;
constexpr int64_t kLeastConvWork = 1 << 17;

// `elements` counts the operands and the result. The limit also keeps their byte offsets within the
// 32 bits that oneDNN's generated code has for them.
bool IsShortCall(double multiplications, int64_t elements) {
  constexpr double kMostWork = int64_t{1} << 31;
  constexpr double kWorkPerElement = 32;
  return multiplications + kWorkPerElement * static_cast<double>(elements) <= kMostWork;
}

// With few rows, the time goes to reading b. Ours does that faster if it can read b in place, or as
// dot products. It loses sooner if it must transpose b, or fetch it from main memory.
int64_t LeastOneDnnRows(const GemmShape& shape) {
  constexpr int64_t kMostCachedWeights = 1 << 22;
  if (shape.transpose_b) return shape.transpose_a ? 2 : 8;
  return shape.depth * shape.columns > kMostCachedWeights ? 16 : 64;
}

// oneDNN's generated code grows with the window, and it needs each window to touch the image.
bool HasOrdinaryWindow(const ConvGeometry& conv) {
  constexpr int64_t kLongestWindow = 256;
  return std::ranges::all_of(conv.window.axes, [](const WindowAxis& axis) {
    return std::max({axis.extent(), axis.stride, axis.dilation}) <= kLongestWindow &&
           std::max(axis.pad_before, axis.pad_after) < axis.extent();
  });
}

// Whether each output pixel is the filter times its own part of the input, and those parts make up
// the input.
bool IsOneGemm(const ConvGeometry& conv) {
  const auto is_pointwise = [](const WindowAxis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.output == axis.input;
  };
  const auto is_whole = [](const WindowAxis& axis) {
    return axis.taps == axis.input && axis.dilation == 1 && axis.pad_before == 0 &&
           axis.output == 1;
  };
  return conv.groups == 1 && (std::ranges::all_of(conv.window.axes, is_pointwise) ||
                              std::ranges::all_of(conv.window.axes, is_whole));
}

}  // namespace

bool PrefersOneDnn(DType dtype, const GemmShape& shape) {
  // Ours is faster with few columns, unless it must read a transposed.
  const int64_t least_columns = shape.transpose_a ? 2 : 32;
  if (dtype != DType::kFloat32 || shape.rows < LeastOneDnnRows(shape) ||
      shape.columns < least_columns)
    return false;
  const int64_t results = shape.rows * shape.columns;
  const double multiplications = static_cast<double>(results) * static_cast<double>(shape.depth);
  return multiplications >= kLeastGemmWork &&
         IsShortCall(multiplications, results + (shape.rows + shape.columns) * shape.depth);
}

ConvChoice ChooseConvMethod(DType dtype, const ConvGeometry& conv, ConvResult result) {
  using enum ConvMethod;
  const bool is_float32 = dtype == DType::kFloat32;
  const bool is_forward = result == ConvResult::kOutput;
  const bool allows_onednn = is_float32 && HasOrdinaryWindow(conv);
  if (IsOneGemm(conv)) {
    // Where oneDNN can read a 1x1 filter as it is, its convolution is faster than its GEMM.
    constexpr int64_t kLeastPixels = 32;
    const bool is_large_pointwise = is_forward && conv.taps() == 1 &&
                                    conv.window.output_pixels() >= kLeastPixels &&
                                    conv.Multiplications() >= kLeastGemmWork;
    return {allows_onednn && is_large_pointwise ? kOneDnnPlainFilter : kGemm, kGemm};
  }
  if (is_float32 && is_forward && conv.is_channelwise() && conv.window.spatial_rank < 3)
    return {kDepthwise, kDepthwise};
  const bool is_large = conv.Multiplications() >= kLeastConvWork;
  return {allows_onednn && is_large ? kOneDnnPackedFilter : kDirect, kDirect};
}

bool ShouldLowerConv(const ConvAsContraction& conv, ConvResult result) {
  // The lowered input gradient would multiply the padding, which the op's own kernel skips.
  return FillsVectors(conv.contraction) && !(result == ConvResult::kInput && conv.is_padded());
}

bool FillsVectors(const Contraction& contraction) {
  constexpr int64_t kLeastColumns = 4;
  return contraction.columns.size >= kLeastColumns;
}

bool FitsOneDnnCall(const ConvGeometry& conv) {
  // A convolution with few channels leaves most lanes idle, so it costs as much as one with more. A
  // depthwise one loads an operand for each multiplication, so it costs more still.
  const auto at_least = [](int64_t least, int64_t count) {
    return static_cast<double>(std::max(least, count));
  };
  const double per_tap = conv.is_channelwise()
                             ? 16 * at_least(16, conv.groups)
                             : static_cast<double>(conv.groups) * at_least(8, conv.group_inputs()) *
                                   at_least(8, conv.group_outputs());
  const auto pixels = static_cast<double>(conv.window.batch * conv.window.output_pixels());
  return IsShortCall(pixels * static_cast<double>(conv.taps()) * per_tap,
                     conv.input_shape.num_elements() + conv.filter_shape.num_elements() +
                         conv.output_shape.num_elements());
}

}  // namespace partita
