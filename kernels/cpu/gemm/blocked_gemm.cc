#include "kernels/cpu/gemm/blocked_gemm.h"

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/cpu/gemm/window_padding.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

constexpr int64_t kPanel = Contraction::kPanelColumns;
constexpr int64_t kMaxDepth = GemmBlock::kMaxDepth;
// A block of b stays in the second cache, beside the next one and some rows of a and c.
constexpr int64_t kBlockElements = kMaxDepth * 128;
constexpr int64_t kBlockRows = 264;
// Parts begin at multiples of these, so that they are whole tiles.
constexpr int64_t kRowGrain = 6;
constexpr int64_t kColumnGrain = 64;
// In multiplications: about two microseconds of work, and about ten.
constexpr int64_t kLeastThreadWork = 100'000;
constexpr int64_t kLeastTaskWork = 400'000;
// Reading an element of b takes about as long as this many rows take to use it.
constexpr int64_t kRowsPerRead = 4;
// Spare tasks let one thread make up for another that starts late.
constexpr int64_t kTasksPerThread = 4;

// The size of the fewest equal parts, in multiples of `grain`, that are at most `most`.
int64_t EvenPart(int64_t total, int64_t most, int64_t grain = 1) {
  return CeilDiv(CeilDiv(total, CeilDiv(total, most)), grain) * grain;
}

// The offsets of consecutive positions, in a and in one other tensor.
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

// Part `index` of `parts`, each a multiple of `grain`.
IndexRange PartOf(int64_t total, int64_t grain, int64_t parts, int64_t index) {
  const int64_t grains = CeilDiv(total, grain);
  return {.begin = grains * index / parts * grain,
          .end = std::min(total, grains * (index + 1) / parts * grain)};
}

}  // namespace

struct BlockedGemm::Operands {
  const float* a;
  const float* b;
  float* c;
  std::span<const EpilogueStep> epilogue;
  // The offset of the matrix in the whole result, and the offset in the matrix that `c` points at.
  int64_t matrix_start = 0;
  int64_t c_start = 0;
};

struct BlockedGemm::DepthBlock {
  int64_t size() const { return runs.count * runs.length; }

  DepthRuns runs;
  std::array<int64_t, kMaxDepth> a_runs;
  std::array<int64_t, kMaxDepth> b_runs;
};

BlockedGemm::BlockedGemm(Contraction contraction, bool is_prepacked)
    : axes_(std::move(contraction)),
      is_prepacked_(is_prepacked),
      loops_(MicroKernels::Find()),
      matrices_(Volume(axes_.batch)),
      rows_(Volume(axes_.rows)),
      depth_(Volume(axes_.depth)),
      multiplications_(axes_.Multiplications()) {
  const int64_t run = axes_.depth.back().size;
  block_runs_ = run > kMaxDepth || axes_.has_separate_runs
                    ? DepthRuns{.count = 1, .length = EvenPart(run, kMaxDepth)}
                    : DepthRuns{.count = EvenPart(depth_ / run, kMaxDepth / run), .length = run};
  block_columns_ =
      kBlockElements / (block_runs_.count * block_runs_.length) / kColumnGrain * kColumnGrain;
  is_b_readable_ = axes_.columns.b == 1 && axes_.columns.size % kPanel == 0 &&
                   axes_.PackingOnly().depth.size() == 1;
  if (is_prepacked_ && matrices_ == 1 && rows_ <= kBlockRows &&
      block_runs_.count * block_runs_.length == depth_ &&
      multiplications_ * kRowsPerRead < kLeastThreadWork)
    only_block_ = FindOnlyBlock();
}

BlockedGemm::OnlyBlock BlockedGemm::FindOnlyBlock() const {
  DepthBlock depth;
  FindDepthBlock(0, depth);
  OnlyBlock only{.runs = depth.runs, .a_step = axes_.depth.back().a};
  only.offsets.resize(2 * rows_);
  ListOffsets(axes_.rows, {0, rows_}, only.offsets.data(), &ContractionAxis::c,
              only.offsets.data() + rows_);
  only.offsets.insert(only.offsets.end(), depth.a_runs.begin(),
                      depth.a_runs.begin() + depth.runs.count);
  return only;
}

void BlockedGemm::RunOnlyBlock(const OnlyBlock& only, const Operands& operands) const {
  loops_.multiply({.rows = rows_,
                   .columns = axes_.columns.size,
                   .runs = only.runs,
                   .a = operands.a,
                   .a_rows = only.offsets.data(),
                   .a_runs = only.offsets.data() + 2 * rows_,
                   .a_step = only.a_step,
                   .b = operands.b,
                   .b_step = kPanel,
                   .b_panel_stride = depth_ * kPanel,
                   .c = operands.c,
                   .c_rows = only.offsets.data() + rows_,
                   .epilogue = operands.epilogue});
}

void BlockedGemm::FindDepthBlock(int64_t first, DepthBlock& block) const {
  const ContractionAxis& inner = axes_.depth.back();
  const int64_t run = first / inner.size;
  const int64_t skipped = first % inner.size;
  block.runs = {.count = std::min(block_runs_.count, depth_ / inner.size - run),
                .length = std::min(block_runs_.length, inner.size - skipped)};
  ListOffsets(std::span(axes_.depth).first(axes_.depth.size() - 1), {run, run + block.runs.count},
              block.a_runs.data(), &ContractionAxis::b, block.b_runs.data());
  // Only a block of one run starts in the middle of it.
  block.a_runs[0] += skipped * inner.a;
  block.b_runs[0] += skipped * inner.b;
}

UnpackedBlock BlockedGemm::ColumnsOf(const float* b, IndexRange columns,
                                     const DepthBlock& depth) const {
  return {.columns = columns.size(),
          .runs = depth.runs,
          .b = b + columns.begin * axes_.columns.b,
          .b_runs = depth.b_runs.data(),
          .depth_stride = axes_.depth.back().b,
          .column_stride = axes_.columns.b};
}

void BlockedGemm::Pack(ParallelRunner& runner, const float* b, float* packed) const {
  const int64_t panels = CeilDiv(axes_.columns.size, kPanel);
  const int64_t panel_size = depth_ * kPanel;
  ParallelFor(runner, matrices_ * panels, panel_size, [&](int64_t begin, int64_t end) {
    DepthBlock depth;
    for (int64_t panel = begin; panel < end; ++panel) {
      const float* matrix = b + axes_.b_offset + Locate(axes_.batch, panel / panels).b;
      const IndexRange columns = PartOf(axes_.columns.size, kPanel, panels, panel % panels);
      for (int64_t k = 0; k < depth_; k += depth.size()) {
        FindDepthBlock(k, depth);
        PollInterrupt(depth.size() * kPanel);
        loops_.pack(ColumnsOf(matrix, columns, depth), packed + panel * panel_size + k * kPanel, 0);
      }
    }
  });
}

void BlockedGemm::RunRows(const Operands& operands, IndexRange rows, IndexRange columns) const {
  std::array<int64_t, kBlockRows> a_rows;
  std::array<int64_t, kBlockRows> c_rows;
  ListOffsets(axes_.rows, rows, a_rows.data(), &ContractionAxis::c, c_rows.data());
  for (int64_t row = 0; row < rows.size(); ++row) c_rows[row] -= operands.c_start;
  DepthBlock depth;
  GemmBlock block{.rows = rows.size(),
                  .a = operands.a,
                  .a_rows = a_rows.data(),
                  .a_runs = depth.a_runs.data(),
                  .a_step = axes_.depth.back().a,
                  .b_step = kPanel,
                  .c_rows = c_rows.data()};
  // Rows of b that lie far apart evict each other, which matters if they are read often.
  const int64_t b_stride = axes_.depth.back().b;
  const bool reads_in_place =
      is_b_readable_ && (rows.size() <= 2 * kRowGrain || b_stride <= kColumnGrain);
  alignas(Allocator::kAlignment) std::array<float, kBlockElements> panels;

  for (int64_t column = columns.begin; column < columns.end; column += block_columns_) {
    block.columns = std::min(block_columns_, columns.end - column);
    block.c = operands.c + column;
    block.epilogue = {};
    block.first_column = column;
    block.first_position = operands.matrix_start + operands.c_start + column;
    for (int64_t k = 0; k < depth_; k += depth.size()) {
      FindDepthBlock(k, depth);
      block.runs = depth.runs;
      block.accumulates = k > 0;
      const bool is_last = k + depth.size() == depth_;
      if (is_prepacked_) {
        block.b = operands.b + column * depth_ + k * kPanel;
        block.b_panel_stride = depth_ * kPanel;
        const int64_t padded_columns = CeilDiv(block.columns, kPanel) * kPanel;
        block.b_ahead = is_last ? padded_columns * depth_ - k * kPanel : depth.size() * kPanel;
      } else if (reads_in_place) {
        block.b = operands.b + column + depth.b_runs[0];
        block.b_step = b_stride;
        block.b_panel_stride = kPanel;
      } else {
        block.b = panels.data();
        block.b_panel_stride = depth.size() * kPanel;
        loops_.pack(ColumnsOf(operands.b, {column, column + block.columns}, depth), panels.data(),
                    block.b_panel_stride);
      }
      if (is_last) block.epilogue = operands.epilogue;
      PollInterrupt(block.rows * (depth.size() + kPanel) * CeilDiv(block.columns, kPanel));
      loops_.multiply(block);
    }
  }
}

void BlockedGemm::RunPart(const Operands& operands, int64_t matrix, IndexRange rows,
                          IndexRange columns) const {
  const ContractionAxis offsets = Locate(axes_.batch, matrix);
  const int64_t packed_size = CeilDiv(axes_.columns.size, kPanel) * kPanel * depth_;
  Operands part = operands;
  part.a += offsets.a;
  part.b += is_prepacked_ ? matrix * packed_size : axes_.b_offset + offsets.b;
  part.c += offsets.c;
  part.matrix_start = offsets.c;
  const int64_t step = EvenPart(rows.size(), kBlockRows, kRowGrain);
  for (int64_t row = rows.begin; row < rows.end; row += step)
    RunRows(part, {row, std::min(row + step, rows.end)}, columns);
}

void BlockedGemm::RunRowRange(IndexRange rows, const float* a, const float* b, float* c,
                              const Epilogue& epilogue) const {
  const Operands operands{
      .a = a, .b = b, .c = c, .epilogue = epilogue, .c_start = Locate(axes_.rows, rows.begin).c};
  RunPart(operands, 0, rows, {0, axes_.columns.size});
  DropPaddingTerms(axes_, {.rows = rows, .a = a, .b = b, .is_prepacked = is_prepacked_, .c = c},
                   epilogue);
}

void BlockedGemm::Run(ParallelRunner& runner, const float* a, const float* b, float* c,
                      const Epilogue& epilogue) const {
  RunAll(runner, {.a = a, .b = b, .c = c, .epilogue = epilogue});
  DropPaddingTerms(
      axes_, {.rows = {0, rows_}, .a = a, .b = b, .is_prepacked = is_prepacked_, .c = c}, epilogue);
}

void BlockedGemm::RunAll(ParallelRunner& runner, const Operands& operands) const {
  if (only_block_) return RunOnlyBlock(*only_block_, operands);
  const IndexRange all_rows = {0, rows_};
  const IndexRange all_columns = {0, axes_.columns.size};
  const int64_t threads = runner.num_threads();
  const int64_t work = multiplications_ / rows_ * std::max(rows_, kRowsPerRead);
  if (threads == 1 || work < 2 * kLeastThreadWork) {
    for (int64_t matrix = 0; matrix < matrices_; ++matrix)
      RunPart(operands, matrix, all_rows, all_columns);
    return;
  }

  // Whole rounds of tasks, so that the threads end together.
  const auto in_rounds = [&](int64_t count) {
    return count < threads ? count : count / threads * threads;
  };
  const int64_t tasks =
      in_rounds(std::clamp(work / kLeastTaskWork, std::min(work / kLeastThreadWork, threads),
                           kTasksPerThread * threads));
  if (matrices_ >= tasks) {
    runner.Run(static_cast<int>(tasks), [&](int task) {
      const IndexRange matrices = PartOf(matrices_, 1, tasks, task);
      for (int64_t matrix = matrices.begin; matrix < matrices.end; ++matrix)
        RunPart(operands, matrix, all_rows, all_columns);
    });
    return;
  }

  // Every task reads all of one operand, so the other should be the larger.
  const bool splits_rows = rows_ > axes_.columns.size;
  const int64_t length = splits_rows ? rows_ : axes_.columns.size;
  const int64_t wanted = CeilDiv(tasks, matrices_);
  // A task should make enough use of that operand to pay for reading it.
  const int64_t worthwhile = std::max(threads, length / (splits_rows && !is_prepacked_ ? 192 : 64));
  const int64_t parts = in_rounds(std::min({wanted, worthwhile, CeilDiv(length, kPanel)}));
  int64_t grain = splits_rows ? 1 : kColumnGrain;
  while (!splits_rows && grain > kPanel && length % (parts * grain) != 0) grain /= 2;
  runner.Run(static_cast<int>(matrices_ * parts), [&](int task) {
    const IndexRange part = PartOf(length, grain, parts, task % parts);
    RunPart(operands, task / parts, splits_rows ? part : all_rows,
            splits_rows ? all_columns : part);
  });
}

}  // namespace partita
