// Tiled fusion of a convolution (as a GEMM) with the depthwise convolution of its result. A tile is
// a few rows of the intermediate images, which therefore never leave the cache.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "kernels/cpu/gemm/blocked_gemm.h"
#include "kernels/cpu/nn/depthwise.h"
#include "kernels/framework/kernel.h"
#include "kernels/ops/all_ops.h"

namespace partita {
namespace {

// A tile stays in the L2 cache, beside the weights and the rows of the input and the output.
constexpr int64_t kImageTileElements = 32 << 10;
// A task recomputes the rows that its first window shares with the task before, so it should have
// at least this many rows for each of those.
constexpr int64_t kRowsPerRepeatedRow = 8;
constexpr int64_t kTasksPerThread = 4;

struct ConvDepthwiseParams {
  int64_t row_elements() const { return conv.window.width().input * conv.input_channels; }
  // The index of the depthwise filter among the op's inputs.
  int filter_input() const { return 2 + gemm_epilogue.num_terms(); }

  BlockedGemm gemm;
  EpilogueForm gemm_epilogue;
  ConvGeometry conv;
  std::vector<int64_t> zeros;
  EpilogueForm conv_epilogue;
  // The rows of the output, and of the intermediate images, in one tile.
  int64_t output_rows = 0;
  int64_t image_rows = 0;
};

// The rows of the intermediate images that some rows of one output image read.
IndexRange RowsRead(const WindowAxis& height, IndexRange outputs) {
  const int64_t start = outputs.begin / height.output * height.input;
  const int64_t first = height.InputAt(outputs.begin % height.output, 0);
  const int64_t last = height.InputAt((outputs.end - 1) % height.output, height.taps - 1);
  return {.begin = start + std::clamp<int64_t>(first, 0, height.input),
          .end = start + std::clamp<int64_t>(last + 1, 0, height.input)};
}

void RunImageTiles(const ConvDepthwiseParams& params, KernelContext& context, IndexRange outputs,
                   float* tile) {
  const int conv_inputs = 1 + params.conv_epilogue.num_terms();
  const Epilogue gemm_epilogue = params.gemm_epilogue.Bind(context, conv_inputs);
  const Epilogue conv_epilogue = params.conv_epilogue.Bind(context);
  const float* filter = context.input(params.filter_input()).data<float>();
  const WindowAxis& height = params.conv.window.height();
  const int64_t width = params.conv.window.width().input;
  const int64_t row_elements = params.row_elements();

  IndexRange held;
  for (IndexRange rows = {outputs.begin, outputs.begin}; rows.end < outputs.end;) {
    const int64_t image_end = (rows.end / height.output + 1) * height.output;
    rows = {rows.end, std::min({rows.end + params.output_rows, image_end, outputs.end})};
    const IndexRange needed = RowsRead(height, rows);
    const int64_t kept = IndexRange{needed.begin, held.end}.size();
    if (kept > 0) {
      std::memmove(tile, tile + (needed.begin - held.begin) * row_elements,
                   kept * row_elements * sizeof(float));
    }
    if (kept < needed.size()) {
      params.gemm.RunRowRange({(needed.begin + kept) * width, needed.end * width},
                              context.input(0).data<float>(), context.input(1).data<float>(),
                              tile + kept * row_elements, gemm_epilogue);
    }
    held = needed;
    ConvolveChannelwiseRows(params.conv, rows, tile, held.begin, filter,
                            context.output(0).mutable_data<float>(), conv_epilogue);
  }
}

absl::Status ContractThenDepthwise(const ConvDepthwiseParams& params, KernelContext& context) {
  const WindowAxis& height = params.conv.window.height();
  const int64_t rows = params.conv.window.batch * height.output;
  const int64_t threads = context.runner().num_threads();
  const int64_t repeated = std::max<int64_t>(1, height.extent() - height.stride);
  const int64_t rounds = rows * height.stride / (repeated * kRowsPerRepeatedRow * threads);
  const int64_t tasks = std::min(rows, threads * std::clamp<int64_t>(rounds, 1, kTasksPerThread));
  std::atomic<bool> lacks_memory = false;
  context.runner().Run(static_cast<int>(tasks), [&](int task) {
    // The allocator gives a thread the buffer that it has just freed, which is still in its cache.
    absl::StatusOr<Tensor> tile =
        context.Allocate(DType::kFloat32, {params.image_rows, params.row_elements()});
    if (!tile.ok()) {
      lacks_memory = true;
      return;
    }
    RunImageTiles(params, context, {rows * task / tasks, rows * (task + 1) / tasks},
                  tile->mutable_data<float>());
  });
  if (lacks_memory) return ResourceExhausted("out of memory for a tile of the images");
  MultiplyZeros(params.conv, params.zeros, context.input(params.filter_input()).data<float>(),
                context.output(0).mutable_data<float>());
  return absl::OkStatus();
}

absl::StatusOr<ConvGeometry> GeometryOf(const OpContext& op, const Shape& filter) {
  const std::span<const int64_t> dims = op.attrs().ShapeAttr("images").dims();
  const Tensor images =
      Tensor::MetadataOnly(DType::kFloat32, Shape(Dims(dims.begin(), dims.end())));
  const Tensor taps = Tensor::MetadataOnly(DType::kFloat32, filter);
  ASSIGN_OR_RETURN(const Operation depthwise,
                   Operation::Create(GetOpDef("DepthwiseWithEpilogue"), op.attrs()));
  const std::array inputs = {&images, &taps};
  return ConvGeometryOf(OpContext(depthwise, inputs), ConvResult::kOutput);
}

absl::StatusOr<Kernel> MakeContractThenDepthwise(const OpContext& op) {
  ConvDepthwiseParams params{.gemm = {Contraction::FromAttrs(op.attrs()), /*is_prepacked=*/true},
                             .gemm_epilogue = EpilogueForm::FromAttrs(op.attrs(), "gemm_"),
                             .zeros = op.attrs().Ints("zeros"),
                             .conv_epilogue = EpilogueForm::FromAttrs(op.attrs())};
  ASSIGN_OR_RETURN(params.conv, GeometryOf(op, op.shape(params.filter_input())));
  const WindowAxis& height = params.conv.window.height();
  const int64_t spare_rows = kImageTileElements / params.row_elements() - height.extent();
  params.output_rows = std::max<int64_t>(2, 1 + spare_rows / height.stride);
  params.image_rows =
      std::min(height.input, (params.output_rows - 1) * height.stride + height.extent());
  return MakeKernel(ContractThenDepthwise, std::move(params));
}

}  // namespace

void AddConvDepthwiseFusionKernels(KernelRegistry& kernels) {
  kernels.Add("ContractThenDepthwise", MakeContractThenDepthwise);
}

}  // namespace partita
