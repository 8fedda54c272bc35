// oneDNN cannot be interrupted, so a long convolution runs in pieces: some of the images at a time,
// or else some rows of one. The pieces depend on the shapes alone.

#include "kernels/cpu/nn/conv_onednn.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/gemm/backend_choice.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

constexpr int64_t kMostPieces = 1 << 16;
// Each primitive takes milliseconds to generate.
constexpr size_t kMostPrimitives = 8;

// A smaller convolution, on a contiguous range of the input and one of the output.
struct Part {
  ConvGeometry conv;
  int64_t input_offset = 0;
  int64_t output_offset = 0;
};

Part PartAt(ConvGeometry conv, int64_t input_pixel, int64_t output_pixel) {
  conv.input_shape = {conv.window.batch, conv.window.input_pixels(), conv.input_channels};
  conv.output_shape = {conv.window.batch, conv.window.output_pixels(), conv.output_channels};
  return {conv, input_pixel * conv.input_channels, output_pixel * conv.output_channels};
}

Part ImagesOf(ConvGeometry conv, IndexRange images) {
  conv.window.batch = images.size();
  return PartAt(conv, images.begin * conv.window.input_pixels(),
                images.begin * conv.window.output_pixels());
}

// Returns the outermost spatial axis that has more than one pixel. A "row" here is one step along
// it.
int RowAxis(const Window& window) {
  int axis = 0;
  while (axis < 2 && window.axes[axis].input == 1 && window.axes[axis].output == 1) ++axis;
  return axis;
}

// Some rows of one output image, and those of the input that they read.
Part RowsOf(ConvGeometry conv, int64_t image, IndexRange rows) {
  WindowAxis& axis = conv.window.axes[RowAxis(conv.window)];
  const int64_t first = axis.InputAt(rows.begin, 0);
  const int64_t limit = axis.InputAt(rows.end - 1, axis.taps - 1) + 1;
  const IndexRange read = {std::clamp<int64_t>(first, 0, axis.input),
                           std::clamp<int64_t>(limit, 0, axis.input)};
  const int64_t input_pixel =
      (image * axis.input + read.begin) * (conv.window.input_pixels() / axis.input);
  const int64_t output_pixel =
      (image * axis.output + rows.begin) * (conv.window.output_pixels() / axis.output);
  conv.window.batch = 1;
  axis.input = read.size();
  axis.output = rows.size();
  axis.pad_before = read.begin - first;
  axis.pad_after = limit - read.end;
  return PartAt(conv, input_pixel, output_pixel);
}

// The size of the fewest equal pieces of [0, total) that are short, or zero if there are none.
int64_t PieceSize(int64_t total, absl::FunctionRef<Part(int64_t size)> first_piece) {
  for (int64_t pieces = 1; pieces <= kMostPieces; pieces += 1 + pieces / 8) {
    const int64_t size = CeilDiv(total, pieces);
    if (FitsOneDnnCall(first_piece(size).conv)) return size;
    if (size == 1) break;
  }
  return 0;
}

struct Piece {
  // An index into the plan's primitives.
  size_t primitive;
  int64_t input_offset;
  int64_t output_offset;
  int64_t input_size;
};

struct Plan {
  ConvResult result;
  std::vector<DnnConv> primitives;
  std::vector<Piece> pieces;
  // Whether the pieces' results overlap, and so must be added up.
  bool accumulates = false;
};

class Planner {
 public:
  Planner(const ConvGeometry& conv, ConvResult result, DnnConv::FilterLayout layout)
      : conv_(conv), layout_(layout), plan_{.result = result} {}

  std::optional<Plan> Run() && {
    const int64_t images =
        PieceSize(conv_.window.batch, [&](int64_t size) { return ImagesOf(conv_, {0, size}); });
    if (!(images > 0 ? CutBatch(images) : CutImages())) return std::nullopt;
    if (plan_.result == ConvResult::kFilter) plan_.accumulates = plan_.pieces.size() > 1;
    return std::move(plan_);
  }

 private:
  bool CutBatch(int64_t size) {
    const int64_t total = conv_.window.batch;
    for (int64_t first = 0; first < total; first += size) {
      if (!Add(ImagesOf(conv_, {first, std::min(total, first + size)}))) return false;
    }
    return true;
  }

  bool CutImages() {
    const int64_t total = conv_.window.axes[RowAxis(conv_.window)].output;
    const int64_t size =
        PieceSize(total, [&](int64_t rows) { return RowsOf(conv_, 0, {0, rows}); });
    if (size == 0) return false;
    plan_.accumulates = plan_.result == ConvResult::kInput;
    for (int64_t image = 0; image < conv_.window.batch; ++image) {
      for (int64_t first = 0; first < total; first += size) {
        if (!Add(RowsOf(conv_, image, {first, std::min(total, first + size)}))) return false;
      }
    }
    return true;
  }

  bool Add(const Part& part) {
    const WindowAxis& axis = part.conv.window.axes[RowAxis(conv_.window)];
    const auto [known, is_new] = primitive_of_.try_emplace(
        {part.conv.window.batch, axis.input, axis.output, axis.pad_before}, primitive_of_.size());
    if (axis.input == 0 || primitive_of_.size() > kMostPrimitives ||
        std::ssize(plan_.pieces) == kMostPieces) {
      return false;
    }
    if (is_new) {
      std::optional<DnnConv> primitive = DnnConv::Create(part.conv, plan_.result, layout_);
      if (!primitive) return false;
      plan_.primitives.push_back(*std::move(primitive));
    }
    plan_.pieces.push_back({.primitive = known->second,
                            .input_offset = part.input_offset,
                            .output_offset = part.output_offset,
                            .input_size = part.conv.input_shape.num_elements()});
    return true;
  }

  const ConvGeometry& conv_;
  DnnConv::FilterLayout layout_;
  Plan plan_;
  // Maps the sizes in which parts can differ to the index of their primitive.
  std::map<std::array<int64_t, 4>, size_t> primitive_of_;
};

absl::Status RunPiece(const Plan& plan, const Piece& piece, const KernelContext& context,
                      const Tensor& packed_filter, float* result) {
  const DnnConv& primitive = plan.primitives[piece.primitive];
  const auto input = [&] { return context.input(0).data<float>() + piece.input_offset; };
  const auto output = [&] { return context.input(2).data<float>() + piece.output_offset; };
  if (plan.result == ConvResult::kOutput)
    return primitive.Run(context.env(), input(), packed_filter.data(), result);
  if (plan.result == ConvResult::kInput)
    return primitive.Run(context.env(), packed_filter.data(), output(), result);
  return primitive.Run(context.env(), input(), output(), result);
}

absl::Status InterruptibleConvolve(const Plan& plan, KernelContext& context) {
  Tensor& whole = context.output(0);
  const bool gives_filter = plan.result == ConvResult::kFilter;
  if (plan.accumulates)
    InterruptibleClear(whole.mutable_data(), static_cast<int64_t>(whole.byte_size()));
  absl::InlinedVector<Tensor, 1> packed_filters(plan.primitives.size());
  for (const Piece& piece : plan.pieces) {
    PollInterrupt(Interrupt::kInterval);
    Tensor& packed = packed_filters[piece.primitive];
    if (!gives_filter && !packed.valid()) {
      ASSIGN_OR_RETURN(
          packed, plan.primitives[piece.primitive].PackFilter(context.env(), context.input(1)));
    }
    auto* result = whole.mutable_data<float>();
    if (plan.result == ConvResult::kOutput) result += piece.output_offset;
    if (plan.result == ConvResult::kInput) result += piece.input_offset;
    if (!plan.accumulates) {
      RETURN_IF_ERROR(RunPiece(plan, piece, context, packed, result));
      continue;
    }
    ASSIGN_OR_RETURN(
        Tensor terms,
        context.Allocate(DType::kFloat32, {gives_filter ? whole.size() : piece.input_size}));
    RETURN_IF_ERROR(RunPiece(plan, piece, context, packed, terms.mutable_data<float>()));
    context.ParallelFor(terms.size(), 1,
                        [&, term = terms.data<float>()](int64_t begin, int64_t end) {
                          for (int64_t i = begin; i < end; ++i) result[i] += term[i];
                        });
  }
  return absl::OkStatus();
}

}  // namespace

std::optional<Kernel> MakeDnnConv(const ConvGeometry& conv, ConvResult result,
                                  DnnConv::FilterLayout layout) {
  std::optional<Plan> plan = Planner(conv, result, layout).Run();
  if (!plan) return std::nullopt;
  return MakeKernel(InterruptibleConvolve, *std::move(plan));
}

}  // namespace partita
