// A convolution is a sum of small GEMMs, called pieces here: one for each tap of the filter
// and each row of the output. The gradients are sums over the same pieces.

#include "kernels/cpu/nn/conv_direct.h"

#include <algorithm>
#include <utility>

#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/gemm/blocked_gemm.h"
#include "tensor/dispatch.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// One piece: adjacent output pixels, and the input pixels that one tap pairs them with.
// Only the tensor that is the result is written.
struct ConvOperands {
  int64_t pixels;
  std::byte* input;
  std::byte* filter;
  std::byte* output;
};

struct DirectConv {
  ConvGeometry conv;
  ConvResult result;
  int64_t element_size;
  // These would each cost a division for every piece.
  int64_t group_inputs;
  int64_t group_outputs;
  BlockedGemm gemm;
  void (*add_piece)(const DirectConv&, const ConvOperands&);
};

// The GEMM of the longest piece, which is a whole row of the output. Groups are its batch.
Contraction PieceContraction(const ConvGeometry& conv, ConvResult result) {
  const int64_t inputs = conv.group_inputs();
  const int64_t outputs = conv.group_outputs();
  const int64_t pixels = conv.window.width().output;
  const int64_t input_step = conv.window.width().stride * conv.input_channels;
  const int64_t output_step = conv.output_channels;
  if (result == ConvResult::kOutput) {
    return {.batch = {{.size = conv.groups, .a = inputs, .b = outputs, .c = outputs}},
            .rows = {{.size = pixels, .a = input_step, .c = output_step}},
            .depth = {{.size = inputs, .a = 1, .b = output_step}},
            .columns = {.size = outputs, .b = 1, .c = 1}};
  }
  if (result == ConvResult::kInput) {
    return {.batch = {{.size = conv.groups, .a = outputs, .b = outputs, .c = inputs}},
            .rows = {{.size = pixels, .a = output_step, .c = input_step}},
            .depth = {{.size = outputs, .a = 1, .b = 1}},
            .columns = {.size = inputs, .b = output_step, .c = 1}};
  }
  return {.batch = {{.size = conv.groups, .a = inputs, .b = outputs, .c = outputs}},
          .rows = {{.size = inputs, .a = 1, .c = output_step}},
          .depth = {{.size = pixels, .a = input_step, .b = output_step}},
          .columns = {.size = outputs, .b = 1, .c = 1}};
}

void AddPieceByGemm(const DirectConv& direct, const ConvOperands& piece) {
  const auto& [pixels, input, filter, output] = piece;
  switch (direct.result) {
    case ConvResult::kOutput:
      return direct.gemm.Accumulate(pixels, direct.group_inputs, input, filter, output);
    case ConvResult::kInput:
      return direct.gemm.Accumulate(pixels, direct.group_outputs, output, filter, input);
    case ConvResult::kFilter:
      return direct.gemm.Accumulate(direct.group_inputs, pixels, input, output, filter);
  }
}

// For groups of one input and one output channel, which vectorise across groups.
template <typename T>
void AddPieceByChannels(const DirectConv& direct, const ConvOperands& piece) {
  const int64_t channels = direct.conv.groups;
  const int64_t input_step = direct.conv.window.width().stride * channels;
  const auto add_products = [channels](const T* a, const T* b, T* sums) {
    for (int64_t i = 0; i < channels; ++i) sums[i] += a[i] * b[i];
  };
  T* filter = reinterpret_cast<T*>(piece.filter);
  for (int64_t pixel = 0; pixel < piece.pixels; ++pixel) {
    PollInterrupt(channels);
    T* input = reinterpret_cast<T*>(piece.input) + pixel * input_step;
    T* output = reinterpret_cast<T*>(piece.output) + pixel * channels;
    if (direct.result == ConvResult::kOutput) {
      add_products(input, filter, output);
    } else if (direct.result == ConvResult::kInput) {
      add_products(output, filter, input);
    } else {
      add_products(input, output, filter);
    }
  }
}

// The pieces that one thread computes. Rows of all images are numbered together, and so are the
// taps of the filter.
struct Share {
  IndexRange input_rows;
  IndexRange output_rows;
  IndexRange taps;
};

bool Contains(IndexRange range, int64_t index) { return index >= range.begin && index < range.end; }

void AddRowPieces(const DirectConv& direct, const ConvOperands& tensors, IndexRange taps,
                  int64_t input_row, int64_t filter_row, int64_t output_row) {
  const ConvGeometry& conv = direct.conv;
  const WindowAxis& width = conv.window.width();
  for (int64_t x_tap = 0; x_tap < width.taps; ++x_tap) {
    PollInterrupt();
    const int64_t tap = filter_row * width.taps + x_tap;
    const IndexRange pixels = width.OutputsInside(x_tap);
    if (!Contains(taps, tap) || pixels.size() == 0) continue;
    const int64_t input_pixel = input_row * width.input + width.InputAt(pixels.begin, x_tap);
    const int64_t output_pixel = output_row * width.output + pixels.begin;
    const int64_t output_bytes = conv.output_channels * direct.element_size;
    direct.add_piece(
        direct, {.pixels = pixels.size(),
                 .input = tensors.input + input_pixel * conv.input_channels * direct.element_size,
                 .filter = tensors.filter + tap * direct.group_inputs * output_bytes,
                 .output = tensors.output + output_pixel * output_bytes});
  }
}

// Adds the pieces that lie within all three ranges of the share.
void AddPieces(const DirectConv& direct, const ConvOperands& tensors, const Share& share) {
  const WindowAxis& depth = direct.conv.window.depth();
  const WindowAxis& height = direct.conv.window.height();
  for (int64_t row = share.output_rows.begin; row < share.output_rows.end; ++row) {
    const int64_t y = row % height.output;
    const int64_t z = row / height.output % depth.output;
    const int64_t image = row / height.output / depth.output;
    const IndexRange z_taps = depth.TapsInside(z);
    const IndexRange y_taps = height.TapsInside(y);
    for (int64_t z_tap = z_taps.begin; z_tap < z_taps.end; ++z_tap) {
      const int64_t plane = image * depth.input + depth.InputAt(z, z_tap);
      for (int64_t y_tap = y_taps.begin; y_tap < y_taps.end; ++y_tap) {
        PollInterrupt();
        const int64_t input_row = plane * height.input + height.InputAt(y, y_tap);
        if (!Contains(share.input_rows, input_row)) continue;
        AddRowPieces(direct, tensors, share.taps, input_row, z_tap * height.taps + y_tap, row);
      }
    }
  }
}

absl::Status ConvolveDirectly(const DirectConv& direct, KernelContext& context) {
  const ConvGeometry& conv = direct.conv;
  const Window& window = conv.window;
  std::byte* result = context.output(0).mutable_data();
  const auto locate = [&](ConvResult tensor, int input) {
    return tensor == direct.result ? result : const_cast<std::byte*>(context.input(input).data());
  };
  const ConvOperands tensors{.input = locate(ConvResult::kInput, 0),
                             .filter = locate(ConvResult::kFilter, 1),
                             .output = locate(ConvResult::kOutput, 2)};
  const Share all{.input_rows = {0, window.batch * window.depth().input * window.height().input},
                  .output_rows = {0, window.batch * window.depth().output * window.height().output},
                  .taps = {0, conv.taps()}};

  // Threads divide the result between them, so that none adds to another's part.
  IndexRange Share::* divided = &Share::output_rows;
  if (direct.result == ConvResult::kInput) divided = &Share::input_rows;
  if (direct.result == ConvResult::kFilter) divided = &Share::taps;
  const int64_t parts = (all.*divided).size();
  const int64_t part_bytes = static_cast<int64_t>(context.output(0).byte_size()) / parts;
  ParallelForCoarse(context.runner(), parts, conv.Multiplications() / parts,
                    [&](int64_t begin, int64_t end) {
                      InterruptibleClear(result + begin * part_bytes, (end - begin) * part_bytes);
                      Share share = all;
                      share.*divided = {begin, end};
                      AddPieces(direct, tensors, share);
                    });
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Kernel> MakeDirectConv(DType dtype, const ConvGeometry& conv, ConvResult result) {
  ASSIGN_OR_RETURN(BlockedGemm gemm,
                   BlockedGemm::ForMatrices(dtype, PieceContraction(conv, result)));
  DirectConv direct{.conv = conv,
                    .result = result,
                    .element_size = static_cast<int64_t>(DTypeSize(dtype)),
                    .group_inputs = conv.group_inputs(),
                    .group_outputs = conv.group_outputs(),
                    .gemm = std::move(gemm),
                    .add_piece = AddPieceByGemm};
  if (conv.is_channelwise()) {
    Visit<FloatTypes>(dtype, [&]<typename T>() { direct.add_piece = AddPieceByChannels<T>; });
  }
  return MakeKernel(ConvolveDirectly, std::move(direct));
}

}  // namespace partita
