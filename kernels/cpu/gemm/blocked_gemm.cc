#include "kernels/cpu/gemm/blocked_gemm.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/base/attributes.h"
#include "kernels/cpu/gemm/window_padding.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

constexpr int64_t kPanel = Contraction::kPanelColumns;
constexpr int64_t kMaxDepth = GemmBlock::kMaxDepth;
constexpr int64_t kTileRows = GemmBlock::kTileRows;
// Blocks and tasks start at multiples of the widest tile where they can.
constexpr int64_t kColumnGrain = 64;
// A block of b stays in the L2 cache, beside the next block and some rows of a and c.
constexpr int64_t kBlockBytes = kMaxDepth * 128 * sizeof(float);
constexpr int64_t kBlockRows = 44 * kTileRows;
// Rows of b that are further apart than this evict each other from the L1 cache.
constexpr int64_t kCompactRowBytes = 512;
// The dot-product kernel reduces a vector at the end of each block, so its blocks are deep.
constexpr int64_t kMaxDotDepth = 1 << 15;
constexpr int64_t kDotColumns = 4;

// In float32 multiplications: about two microseconds of work, and about ten.
constexpr int64_t kLeastThreadWork = 100'000;
constexpr int64_t kLeastTaskWork = 400'000;
// Loading an element of b takes about as long as multiplying it with this many rows.
constexpr int64_t kRowsPerLoad = 4;
// Spare tasks let one thread make up for another that starts late.
constexpr int64_t kTasksPerThread = 4;

// The size of the fewest equal parts, in multiples of `grain`, that are at most `most`.
int64_t EvenPart(int64_t total, int64_t most, int64_t grain = 1) {
  return CeilDiv(CeilDiv(total, CeilDiv(total, most)), grain) * grain;
}

// Lists the offsets of consecutive positions among the axes, in a and in one other tensor.
void ListOffsets(std::span<const ContractionAxis> axes, IndexRange positions, int64_t* in_a,
                 int64_t ContractionAxis::* other, int64_t* in_other) {
  const ContractionAxis inner = axes.empty() ? ContractionAxis() : axes.back();
  for (int64_t position = positions.begin; position < positions.end;) {
    const ContractionAxis start = Locate(axes, position);
    const int64_t count = std::min(inner.size - position % inner.size, positions.end - position);
    for (int64_t i = 0; i < count; ++i) {
      *in_a++ = start.a + i * inner.a;
      *in_other++ = start.*other + i * inner.*other;
    }
    position += count;
  }
}

// Divides [0, total) into `parts` at multiples of `grain`, and returns part `index`.
IndexRange PartOf(int64_t total, int64_t grain, int64_t parts, int64_t index) {
  const int64_t grains = CeilDiv(total, grain);
  return {.begin = grains * index / parts * grain,
          .end = std::min(total, grains * (index + 1) / parts * grain)};
}

}  // namespace

struct BlockedGemm::Operands {
  const void* a;
  const void* b;
  void* c;
  std::span<const EpilogueStep> epilogue;
  // The offset in the whole result that `c` points at.
  int64_t c_start = 0;
  bool accumulates = false;
};

// The work of one thread, or a piece of that.
struct BlockedGemm::Part {
  IndexRange matrices;
  IndexRange rows;
  IndexRange columns;
  int64_t depth;
};

// A row's offset is the sum of the block's and its own.
struct BlockedGemm::RowBlock {
  int64_t count;
  int64_t a_start;
  int64_t c_start;
  const int64_t* a_rows;
  const int64_t* c_rows;
};

struct BlockedGemm::DepthBlock {
  DepthRuns runs;
  const int64_t* a_runs;
  const int64_t* b_runs;
};

BlockedGemm::BlockedGemm(DType dtype, Contraction contraction, const MicroKernels& kernels)
    : axes_(std::move(contraction)),
      kernels_(kernels),
      element_size_(static_cast<int64_t>(DTypeSize(dtype))),
      multiplication_cost_(kFloatTypes.contains(dtype) ? element_size_ / 4 : 4),
      matrices_(Volume(axes_.batch)),
      rows_(Volume(axes_.rows)),
      depth_(Volume(axes_.depth)),
      packed_matrix_size_(CeilDiv(axes_.columns.size, kPanel) * kPanel * depth_),
      work_(axes_.Multiplications() / rows_ * std::max(rows_, kRowsPerLoad) *
            multiplication_cost_) {}

BlockedGemm::BlockedGemm(Contraction contraction, bool is_prepacked)
    : BlockedGemm(DType::kFloat32, std::move(contraction),
                  MicroKernels::For(DType::kFloat32).value()) {
  is_prepacked_ = is_prepacked;
  PlanBlocks();
}

absl::StatusOr<BlockedGemm> BlockedGemm::ForMatrices(DType dtype, Contraction contraction) {
  ASSIGN_OR_RETURN(const MicroKernels kernels, MicroKernels::For(dtype));
  // A single column would fill one lane of each vector. If it is dense, its transpose is the same
  // memory.
  const bool is_transposed = contraction.columns.size == 1 && contraction.rows[0].c == 1;
  if (is_transposed) {
    std::swap(contraction.rows[0], contraction.columns);
    for (ContractionAxes* axes : {&contraction.batch, &contraction.rows, &contraction.depth}) {
      for (ContractionAxis& axis : *axes) std::swap(axis.a, axis.b);
    }
    std::swap(contraction.columns.a, contraction.columns.b);
  }
  const ContractionAxis depth = contraction.depth[0];
  BlockedGemm gemm(dtype, std::move(contraction), kernels);
  gemm.is_transposed_ = is_transposed;
  // With so few rows, transposing b into panels would take longer than multiplying.
  gemm.uses_dots_ = gemm.rows_ < kTileRows && depth.size > 1 && depth.a == 1 && depth.b == 1;
  // A narrow tile takes as long as one that fills its vector.
  const int64_t columns = gemm.axes_.columns.size;
  if (!gemm.uses_dots_ && columns < kPanel)
    gemm.work_ = SaturatingMultiply(gemm.work_ / columns, kPanel);
  gemm.PlanBlocks();
  return gemm;
}

void BlockedGemm::PlanBlocks() {
  const int64_t run = axes_.depth.back().size;
  if (uses_dots_) {
    block_runs_ = {.count = 1, .length = std::min(run, kMaxDotDepth)};
  } else if (run > kMaxDepth || axes_.has_separate_runs) {
    block_runs_ = {.count = 1, .length = EvenPart(run, kMaxDepth)};
  } else {
    block_runs_ = {.count = EvenPart(depth_ / run, kMaxDepth / run), .length = run};
  }
  const int64_t columns = kBlockBytes / (block_runs_.size() * element_size_);
  const int64_t grain = uses_dots_ ? kDotColumns : kColumnGrain;
  block_columns_ = std::max(grain, columns / grain * grain);
  is_b_row_major_ = (axes_.columns.b == 1 || axes_.columns.size == 1) &&
                    (axes_.depth.size() == 1 || axes_.PackingOnly().depth.size() == 1);
  is_b_compact_ =
      axes_.columns.size % kPanel == 0 && axes_.depth.back().b <= kCompactRowBytes / element_size_;
  is_one_block_ = matrices_ == 1 && rows_ <= kBlockRows && block_runs_.size() == depth_ &&
                  axes_.columns.size <= block_columns_ && work_ < kLeastThreadWork;

  first_run_offsets_.resize(2 * block_runs_.count);
  FindDepthBlock(0, depth_, first_run_offsets_);
  if (rows_ <= kBlockRows || axes_.rows.size() == 1) {
    const int64_t rows = std::min(rows_, kBlockRows);
    row_offsets_.resize(2 * rows);
    ListOffsets(axes_.rows, {0, rows}, row_offsets_.data(), &ContractionAxis::c,
                row_offsets_.data() + rows);
  }
}

BlockedGemm::DepthBlock BlockedGemm::FindDepthBlock(int64_t first, int64_t end,
                                                    std::span<int64_t> offsets) const {
  const ContractionAxis& inner = axes_.depth.back();
  const int64_t run = first / inner.size;
  const int64_t skipped = first % inner.size;
  const DepthRuns runs = {
      .count = std::min(block_runs_.count, depth_ / inner.size - run),
      .length = std::min({block_runs_.length, inner.size - skipped, end - first})};
  int64_t* const a_runs = offsets.data();
  int64_t* const b_runs = a_runs + runs.count;
  ListOffsets(std::span(axes_.depth).first(axes_.depth.size() - 1), {run, run + runs.count}, a_runs,
              &ContractionAxis::b, b_runs);
  // Only a block of one run can start in the middle of it.
  a_runs[0] += skipped * inner.a;
  b_runs[0] += skipped * inner.b;
  return {.runs = runs, .a_runs = a_runs, .b_runs = b_runs};
}

inline UnpackedBlock BlockedGemm::BlockOfB(const std::byte* b, IndexRange columns,
                                           const DepthBlock& depth) const {
  return {.columns = columns.size(),
          .runs = depth.runs,
          .b = b + columns.begin * axes_.columns.b * element_size_,
          .b_runs = depth.b_runs,
          .depth_stride = axes_.depth.back().b,
          .column_stride = axes_.columns.b};
}

inline bool BlockedGemm::ReadsInPlace(int64_t rows) const {
  // Packing pays only if many strips read b, and do enough work to make up for the extra call.
  constexpr int64_t kLeastPackingWork = 256;
  const bool is_worth_packing =
      !is_b_compact_ && rows > 2 * kTileRows && rows * block_runs_.size() >= kLeastPackingWork;
  return !is_prepacked_ && (uses_dots_ || (is_b_row_major_ && !is_worth_packing));
}

BlockedGemm::Part BlockedGemm::Whole() const {
  return {.matrices = {0, matrices_},
          .rows = {0, rows_},
          .columns = {0, axes_.columns.size},
          .depth = depth_};
}

void BlockedGemm::Prepack(ParallelRunner& runner, const float* b, float* packed) const {
  const int64_t panels = CeilDiv(axes_.columns.size, kPanel);
  const int64_t panel_size = depth_ * kPanel;
  ParallelFor(runner, matrices_ * panels, panel_size, [&](int64_t begin, int64_t end) {
    std::array<int64_t, 2 * kMaxDepth> run_offsets;
    for (int64_t panel = begin; panel < end; ++panel) {
      const float* matrix = b + axes_.b_offset + Locate(axes_.batch, panel / panels).b;
      const IndexRange columns = PartOf(axes_.columns.size, kPanel, panels, panel % panels);
      for (int64_t k = 0; k < depth_;) {
        const DepthBlock depth = FindDepthBlock(k, depth_, run_offsets);
        PollInterrupt(depth.runs.size() * kPanel);
        kernels_.pack(BlockOfB(reinterpret_cast<const std::byte*>(matrix), columns, depth),
                      packed + panel * panel_size + k * kPanel, 0);
        k += depth.runs.size();
      }
    }
  });
}

// This is not inlined, so that only the GEMMs that pack have its large stack frame.
ABSL_ATTRIBUTE_NOINLINE void BlockedGemm::PackAndMultiply(const UnpackedBlock& b,
                                                          GemmBlock& block) const {
  alignas(Allocator::kAlignment) std::array<std::byte, kBlockBytes> panels;
  block.b = panels.data();
  block.b_panel_stride = block.runs.size() * kPanel;
  kernels_.pack(b, panels.data(), block.b_panel_stride);
  kernels_.multiply(block);
  block.b = nullptr;
}

inline void BlockedGemm::MultiplyUnpacked(const UnpackedBlock& b, bool reads_in_place,
                                          GemmBlock& block) const {
  if (!reads_in_place) return PackAndMultiply(b, block);
  block.b = static_cast<const std::byte*>(b.b) + b.b_runs[0] * element_size_;
  block.b_panel_stride = uses_dots_ ? b.column_stride : kPanel;
  (uses_dots_ ? kernels_.multiply_by_dots : kernels_.multiply)(block);
}

void BlockedGemm::RunRowBlock(const Operands& operands, const Part& part,
                              const RowBlock& rows) const {
  const int64_t size = element_size_;
  const bool reads_in_place = ReadsInPlace(rows.count);
  GemmBlock block;
  block.rows = rows.count;
  block.a_rows = rows.a_rows;
  block.a_step = axes_.depth.back().a;
  block.b_step = reads_in_place ? axes_.depth.back().b : kPanel;
  block.b_ahead = 0;
  block.is_b_padded = !reads_in_place;
  block.c_rows = rows.c_rows;
  std::array<int64_t, 2 * kMaxDepth> run_offsets;

  for (int64_t matrix = part.matrices.begin; matrix < part.matrices.end; ++matrix) {
    const ContractionAxis start = matrix == 0 ? ContractionAxis() : Locate(axes_.batch, matrix);
    const int64_t b_start = is_prepacked_ ? matrix * packed_matrix_size_ : axes_.b_offset + start.b;
    const std::byte* const b = static_cast<const std::byte*>(operands.b) + b_start * size;
    block.a = static_cast<const std::byte*>(operands.a) + (start.a + rows.a_start) * size;
    for (int64_t column = part.columns.begin; column < part.columns.end; column += block_columns_) {
      const int64_t c_offset = start.c + rows.c_start + column;
      block.columns = std::min(block_columns_, part.columns.end - column);
      block.c = static_cast<std::byte*>(operands.c) + c_offset * size;
      block.first_column = column;
      block.first_position = operands.c_start + c_offset;
      const int64_t panels = (block.columns + kPanel - 1) / kPanel;
      DepthBlock depth = {
          .runs = {.count = block_runs_.count, .length = std::min(block_runs_.length, part.depth)},
          .a_runs = first_run_offsets_.data(),
          .b_runs = first_run_offsets_.data() + block_runs_.count};
      for (int64_t k = 0;; depth = FindDepthBlock(k, part.depth, run_offsets)) {
        const int64_t steps = depth.runs.size();
        const bool is_last = k + steps == part.depth;
        PollInterrupt(rows.count * (steps + kPanel) * panels * multiplication_cost_);
        block.runs = depth.runs;
        block.a_runs = depth.a_runs;
        block.accumulates = operands.accumulates || k > 0;
        block.epilogue = operands.epilogue.first(is_last ? operands.epilogue.size() : 0);
        if (is_prepacked_) {
          block.b = b + (column * depth_ + k * kPanel) * size;
          block.b_panel_stride = depth_ * kPanel;
          block.b_ahead = (is_last ? panels * depth_ - k : steps) * kPanel;
          kernels_.multiply(block);
        } else {
          MultiplyUnpacked(BlockOfB(b, {column, column + block.columns}, depth), reads_in_place,
                           block);
        }
        if (is_last) break;
        k += steps;
      }
    }
  }
}

void BlockedGemm::RunInRowBlocks(const Operands& operands, const Part& part) const {
  std::array<int64_t, kBlockRows> a_rows;
  std::array<int64_t, kBlockRows> c_rows;
  const int64_t step = EvenPart(part.rows.size(), kBlockRows, kTileRows);
  Part one_matrix = part;
  for (int64_t matrix = part.matrices.begin; matrix < part.matrices.end; ++matrix) {
    one_matrix.matrices = {matrix, matrix + 1};
    for (int64_t row = part.rows.begin; row < part.rows.end; row += step) {
      RowBlock rows{.count = std::min(step, part.rows.end - row)};
      if (axes_.rows.size() == 1) {
        rows.a_start = row * axes_.rows[0].a;
        rows.c_start = row * axes_.rows[0].c - operands.c_start;
        rows.a_rows = row_offsets_.data();
        rows.c_rows = row_offsets_.data() + row_offsets_.size() / 2;
      } else {
        ListOffsets(axes_.rows, {row, row + rows.count}, a_rows.data(), &ContractionAxis::c,
                    c_rows.data());
        for (int64_t& offset : std::span(c_rows).first(rows.count)) offset -= operands.c_start;
        rows.a_rows = a_rows.data();
        rows.c_rows = c_rows.data();
      }
      RunRowBlock(operands, one_matrix, rows);
    }
  }
}

inline void BlockedGemm::RunPart(const Operands& operands, const Part& part) const {
  const int64_t listed = std::ssize(row_offsets_) / 2;
  if (part.rows.end > listed || operands.c_start != 0) return RunInRowBlocks(operands, part);
  const int64_t* const a_rows = row_offsets_.data() + part.rows.begin;
  RunRowBlock(operands, part,
              {.count = part.rows.size(), .a_rows = a_rows, .c_rows = a_rows + listed});
}

void BlockedGemm::RunOnThreads(ParallelRunner& runner, const Operands& operands) const {
  const int64_t threads = runner.num_threads();
  // Tasks come in whole rounds, so that the threads finish together.
  const auto in_rounds = [&](int64_t count) {
    return count < threads ? count : count / threads * threads;
  };
  const int64_t tasks =
      in_rounds(std::clamp(work_ / kLeastTaskWork, std::min(work_ / kLeastThreadWork, threads),
                           kTasksPerThread * threads));
  if (matrices_ >= tasks) {
    runner.Run(static_cast<int>(tasks), [&](int task) {
      Part part = Whole();
      part.matrices = PartOf(matrices_, 1, tasks, task);
      RunPart(operands, part);
    });
    return;
  }

  // Every task reads all of one operand, so the larger one is split.
  const int64_t least_columns = uses_dots_ ? kDotColumns : kPanel;
  const bool splits_rows = rows_ > axes_.columns.size || axes_.columns.size <= least_columns;
  const int64_t length = splits_rows ? rows_ : axes_.columns.size;
  const int64_t wanted = CeilDiv(tasks, matrices_);
  // A task should use the other operand enough to pay for reading it, and for packing it.
  const int64_t worthwhile = std::max(threads, length / (splits_rows && !is_prepacked_ ? 192 : 64));
  const int64_t possible = CeilDiv(length, splits_rows ? kTileRows : least_columns);
  const int64_t parts = in_rounds(std::min({wanted, worthwhile, possible}));
  int64_t grain = splits_rows ? 1 : kColumnGrain;
  while (!splits_rows && grain > least_columns && length % (parts * grain) != 0) grain /= 2;
  runner.Run(static_cast<int>(matrices_ * parts), [&](int task) {
    Part part = Whole();
    part.matrices = {task / parts, task / parts + 1};
    (splits_rows ? part.rows : part.columns) = PartOf(length, grain, parts, task % parts);
    RunPart(operands, part);
  });
}

// This does what RunRowBlock would, whose loops take as long as the smallest GEMMs do.
inline void BlockedGemm::RunOnlyBlock(const void* a, const void* b, void* c,
                                      const Epilogue& epilogue) const {
  const bool reads_in_place = ReadsInPlace(rows_);
  GemmBlock block{.rows = rows_,
                  .columns = axes_.columns.size,
                  .runs = block_runs_,
                  .a = a,
                  .a_rows = row_offsets_.data(),
                  .a_runs = first_run_offsets_.data(),
                  .a_step = axes_.depth.back().a,
                  .b = b,
                  .b_step = reads_in_place ? axes_.depth.back().b : kPanel,
                  .b_panel_stride = depth_ * kPanel,
                  .b_ahead = 0,
                  .is_b_padded = !reads_in_place,
                  .accumulates = false,
                  .c = c,
                  .c_rows = row_offsets_.data() + rows_,
                  .epilogue = epilogue,
                  .first_column = 0,
                  .first_position = 0};
  if (is_prepacked_) return kernels_.multiply(block);
  const std::byte* const matrix = static_cast<const std::byte*>(b) + axes_.b_offset * element_size_;
  const DepthBlock depth = {block_runs_, block.a_runs, block.a_runs + block_runs_.count};
  MultiplyUnpacked(BlockOfB(matrix, {0, block.columns}, depth), reads_in_place, block);
}

void BlockedGemm::Run(ParallelRunner& runner, const void* a, const void* b, void* c,
                      const Epilogue& epilogue) const {
  if (is_transposed_) std::swap(a, b);
  if (is_one_block_) {
    RunOnlyBlock(a, b, c, epilogue);
  } else if (work_ < 2 * kLeastThreadWork || runner.num_threads() == 1) {
    RunPart({.a = a, .b = b, .c = c, .epilogue = epilogue}, Whole());
  } else {
    RunOnThreads(runner, {.a = a, .b = b, .c = c, .epilogue = epilogue});
  }
  if (axes_.padding.empty()) return;
  DropPaddingTerms(axes_,
                   {.rows = {0, rows_},
                    .a = static_cast<const float*>(a),
                    .b = static_cast<const float*>(b),
                    .is_prepacked = is_prepacked_,
                    .c = static_cast<float*>(c)},
                   epilogue);
}

void BlockedGemm::RunRowRange(IndexRange rows, const float* a, const float* b, float* c,
                              const Epilogue& epilogue) const {
  Part part = Whole();
  part.rows = rows;
  RunPart(
      {.a = a, .b = b, .c = c, .epilogue = epilogue, .c_start = Locate(axes_.rows, rows.begin).c},
      part);
  DropPaddingTerms(axes_, {.rows = rows, .a = a, .b = b, .is_prepacked = is_prepacked_, .c = c},
                   epilogue);
}

void BlockedGemm::Accumulate(int64_t rows, int64_t depth, const void* a, const void* b,
                             void* c) const {
  if (is_transposed_) std::swap(a, b);
  Part part = Whole();
  (is_transposed_ ? part.columns : part.rows).end = rows;
  part.depth = depth;
  RunPart({.a = a, .b = b, .c = c, .accumulates = true}, part);
}

}  // namespace partita
