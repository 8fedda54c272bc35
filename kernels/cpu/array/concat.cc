// Kernels for Pack, Concat, ConcatV2, ParallelConcat, Unpack, Split and SplitV.

#include "kernels/ops/array/concat.h"

#include <algorithm>
#include <vector>

#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/strided_copy.h"
#include "kernels/framework/kernel.h"

namespace partita {
namespace {

enum class Direction { kJoin, kCut };

struct PieceCopies {
  int first_input = 0;
  std::vector<StridedCopy> copies;
  // If this is not zero, each thread copies whole pieces, and this is their average cost.
  int64_t cost_each = 0;
};

PieceCopies PlanCopies(DType dtype, const Shape& whole, const Pieces& pieces, Direction direction) {
  PieceCopies plan = {.first_input = pieces.first_input};
  plan.copies.reserve(pieces.sizes.size());
  int64_t total_cost = 0;
  int64_t largest_cost = 0;
  for (const StridedView& place : pieces.ViewsIn(whole)) {
    plan.copies.push_back(direction == Direction::kJoin ? StridedCopy::Write(dtype, place)
                                                        : StridedCopy::Read(dtype, place));
    total_cost += plan.copies.back().cost();
    largest_cost = std::max(largest_cost, plan.copies.back().cost());
  }
  // Joining narrow pieces in parallel would cause false sharing of the output's cache lines.
  constexpr int64_t kLeastRunBytes = 256;
  const int64_t count = std::ssize(plan.copies);
  const int64_t row_size = whole.Product(pieces.axis, whole.rank());
  const bool is_narrow =
      whole.Product(0, pieces.axis) > 1 && row_size * DTypeSize(dtype) < kLeastRunBytes * count;
  if (IsPlain(dtype) && largest_cost < kMinParallelCost && !is_narrow) {
    plan.cost_each = total_cost / count;
  }
  return plan;
}

template <Direction kDirection>
absl::Status CopyPieces(const PieceCopies& plan, KernelContext& context) {
  constexpr bool kJoins = kDirection == Direction::kJoin;
  const auto from = [&](int i) {
    return context.input(plan.first_input + (kJoins ? i : 0)).data();
  };
  const auto to = [&](int i) { return context.output(kJoins ? 0 : i).mutable_data(); };
  const auto count = static_cast<int>(plan.copies.size());
  if (plan.cost_each > 0) {
    context.ParallelFor(count, plan.cost_each, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) plan.copies[i].RunOnThisThread(from(i), to(i));
    });
    return absl::OkStatus();
  }
  for (int i = 0; i < count; ++i) RETURN_IF_ERROR(plan.copies[i].Run(context, from(i), to(i)));
  return absl::OkStatus();
}

// Splits a tensor whose pieces are contiguous in it. Large pieces become views rather than copies.
absl::Status SharePieces(const int& whole_input, KernelContext& context) {
  int64_t offset = 0;
  for (int i = 0; i < context.num_outputs(); ++i) {
    Tensor& piece = context.output(i);
    if (std::cmp_greater_equal(piece.byte_size(), kLeastSharedBytes)) {
      piece = context.input(whole_input).View(offset, piece.shape());
    } else {
      const std::byte* from = context.input(whole_input).data() + offset * DTypeSize(piece.dtype());
      InterruptibleCopy(piece.dtype(), from, piece.mutable_data(), piece.size());
    }
    offset += piece.size();
  }
  return absl::OkStatus();
}

template <FindPieces Find>
absl::StatusOr<Kernel> MakeJoin(const OpContext& op) {
  ASSIGN_OR_RETURN(const Pieces pieces, Find(op));
  const Shape& whole = op.output_shape(0);

  return MakeKernel(CopyPieces<Direction::kJoin>,
                    PlanCopies(op.output_dtype(0), whole, pieces, Direction::kJoin));
}

template <FindPieces Find>
absl::StatusOr<Kernel> MakeCut(const OpContext& op) {
  ASSIGN_OR_RETURN(const Pieces pieces, Find(op));
  const Shape& whole = op.shape(pieces.first_input);
  if (whole.Product(0, pieces.axis) == 1 || op.num_outputs() == 1) {
    return MakeKernel(SharePieces, pieces.first_input);
  }
  return MakeKernel(CopyPieces<Direction::kCut>,
                    PlanCopies(op.output_dtype(0), whole, pieces, Direction::kCut));
}

}  // namespace

void AddConcatKernels(KernelRegistry& kernels) {
  kernels.Add("Pack", MakeJoin<PackPieces>);
  kernels.Add("Concat", MakeJoin<ConcatPieces>);
  kernels.Add("ConcatV2", MakeJoin<ConcatV2Pieces>);
  kernels.Add("ParallelConcat", MakeJoin<ParallelConcatPieces>);
  kernels.Add("Unpack", MakeCut<UnpackPieces>);
  kernels.Add("Split", MakeCut<SplitPieces>);
  kernels.Add("SplitV", MakeCut<SplitVPieces>);
}

}  // namespace partita
