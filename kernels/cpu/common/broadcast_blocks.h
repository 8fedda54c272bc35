// Cuts a broadcast into blocks of rows and columns, which is the unit that the loops of
// simd/loops.h work on.

#ifndef PARTITA_KERNELS_CPU_COMMON_BROADCAST_BLOCKS_H_
#define PARTITA_KERNELS_CPU_COMMON_BROADCAST_BLOCKS_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "kernels/cpu/simd/loops.h"
#include "kernels/framework/broadcast.h"

namespace partita {

// A block of the result. `first` and `offsets` say where it starts in the result and in each
// operand, in elements.
template <size_t kOperands>
struct BroadcastBlock {
  int64_t first = 0;
  int64_t rows = 1;
  int64_t cols = 0;
  std::array<int64_t, kOperands> offsets{};
};

// Calls `visit` with blocks that together cover elements [begin, end) of the result.
template <size_t kOperands, typename Visitor>
void ForEachBlock(const BroadcastLayout& layout, int64_t begin, int64_t end, const Visitor& visit) {
  const int rank = static_cast<int>(layout.dims.size());
  const int64_t cols = layout.dims[rank - 1];
  const int64_t rows = layout.dims[rank - 2];
  // Small tensors are one block, and are spared the divisions.
  if (begin == 0 && end == rows * cols) {
    visit(BroadcastBlock<kOperands>{.rows = rows, .cols = cols});
    return;
  }
  while (begin < end) {
    BroadcastBlock<kOperands> block{.first = begin};
    int64_t rest = begin;
    for (int axis = rank - 1; rest > 0; --axis) {
      const int64_t index = rest % layout.dims[axis];
      rest /= layout.dims[axis];
      for (size_t i = 0; i < kOperands; ++i) block.offsets[i] += index * layout.strides[i][axis];
    }
    block.cols = std::min(cols - begin % cols, end - begin);
    if (block.cols == cols) block.rows = std::min(rows - begin / cols % rows, (end - begin) / cols);
    visit(block);
    begin += block.rows * block.cols;
  }
}

// Describes the operand that starts at `data` and has these strides in a BroadcastLayout.
inline Operand OperandAt(const Dims& strides, const void* data) {
  return {.data = data, .row_stride = strides[strides.size() - 2], .repeats = strides.back() == 0};
}

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_COMMON_BROADCAST_BLOCKS_H_
