#include "kernels/cpu/common/strided_copy_loops.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "kernels/cpu/common/copy_bytes.h"
#include "tensor/dispatch.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

using Axis = StridedCopy::Axis;

template <typename Unit>
Unit Load(const std::byte* from) {
  Unit value;
  std::memcpy(&value, from, sizeof(Unit));
  return value;
}

template <typename Unit>
void Store(Unit value, std::byte* to) {
  std::memcpy(to, &value, sizeof(Unit));
}

// Columns are consecutive on both sides.
void CopyRuns(const std::byte* from, std::byte* to, Axis rows, Axis columns) {
  const int64_t bytes = columns.size * columns.to_stride;
  for (int64_t row = 0; row < rows.size; ++row) {
    CopyBytes(from + row * rows.from_stride, to + row * rows.to_stride, bytes);
  }
}

// Each row of the target is consecutive and repeats one unit.
template <typename Unit>
void FillRuns(const std::byte* from, std::byte* to, Axis rows, Axis columns) {
  constexpr int64_t kLeastForMemset = 128 / sizeof(Unit);
  for (int64_t row = 0; row < rows.size; ++row) {
    const auto value = Load<Unit>(from + row * rows.from_stride);
    std::byte* target = to + row * rows.to_stride;
    if (value == 0 && columns.size >= kLeastForMemset) {
      std::memset(target, 0, columns.size * sizeof(Unit));
    } else {
      for (int64_t i = 0; i < columns.size; ++i) Store(value, target + i * sizeof(Unit));
    }
  }
}

template <typename Unit>
void ReverseRuns(const std::byte* from, std::byte* to, Axis rows, Axis columns) {
  for (int64_t row = 0; row < rows.size; ++row) {
    const std::byte* source = from + row * rows.from_stride;
    std::byte* target = to + row * rows.to_stride;
    for (int64_t i = 0; i < columns.size; ++i) {
      Store(Load<Unit>(source - i * sizeof(Unit)), target + i * sizeof(Unit));
    }
  }
}

template <typename Unit>
void CopyScattered(const std::byte* from, std::byte* to, Axis rows, Axis columns) {
  for (int64_t row = 0; row < rows.size; ++row) {
    const std::byte* source = from + row * rows.from_stride;
    std::byte* target = to + row * rows.to_stride;
#pragma GCC unroll 4
    for (int64_t i = 0; i < columns.size; ++i) {
      Store(Load<Unit>(source + i * columns.from_stride), target + i * columns.to_stride);
    }
  }
}

// Every processor has vectors of this size, and wider ones gain little on memory-bound work.
constexpr int kVectorBytes = 16;

template <size_t kFirst, typename Vector, size_t... kLane>
Vector Interleave(Vector a, Vector b, std::index_sequence<kLane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (kFirst + kLane / 2 + kLane % 2 * sizeof...(kLane))...);
}

// Transposes a square of units, with one vector for each line. Interleaving the two halves rotates
// the bits of a unit's position by one, so log2(lanes) rounds swap its line and its lane.
template <typename Unit>
void TransposeSquare(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride) {
  using Vector [[gnu::vector_size(kVectorBytes)]] = Unit;
  constexpr size_t kLanes = kVectorBytes / sizeof(Unit);
  constexpr auto kAllLanes = std::make_index_sequence<kLanes>();
  Vector lines[kLanes];
#pragma GCC unroll 16
  for (int64_t i = 0; i < kLanes; ++i) std::memcpy(&lines[i], from + i * from_stride, kVectorBytes);
#pragma GCC unroll 4
  for (size_t round = 1; round < kLanes; round *= 2) {
    Vector mixed[kLanes];
#pragma GCC unroll 8
    for (size_t i = 0; i < kLanes / 2; ++i) {
      mixed[2 * i] = Interleave<0>(lines[i], lines[i + kLanes / 2], kAllLanes);
      mixed[2 * i + 1] = Interleave<kLanes / 2>(lines[i], lines[i + kLanes / 2], kAllLanes);
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < kLanes; ++i) lines[i] = mixed[i];
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < kLanes; ++i) std::memcpy(to + i * to_stride, &lines[i], kVectorBytes);
}

// Copies an edge that squares do not cover, with its longer side innermost.
template <typename Unit>
void CopyEdge(const std::byte* from, std::byte* to, Axis rows, Axis columns) {
  if (rows.size == 0 || columns.size == 0) return;
  if (rows.size > columns.size) std::swap(rows, columns);
  CopyScattered<Unit>(from, to, rows, columns);
}

template <typename Unit>
void TransposeTile(const std::byte* from, std::byte* to, Axis rows, Axis columns) {
  if constexpr (sizeof(Unit) < kVectorBytes) {
    constexpr int64_t kLanes = kVectorBytes / sizeof(Unit);
    const int64_t whole_rows = rows.size / kLanes * kLanes;
    const int64_t whole_columns = columns.size / kLanes * kLanes;
    for (int64_t row = 0; row < whole_rows; row += kLanes) {
      for (int64_t column = 0; column < whole_columns; column += kLanes) {
        TransposeSquare<Unit>(from + row * sizeof(Unit) + column * columns.from_stride,
                              columns.from_stride,
                              to + row * rows.to_stride + column * sizeof(Unit), rows.to_stride);
      }
    }
    CopyEdge<Unit>(from + whole_columns * columns.from_stride, to + whole_columns * sizeof(Unit),
                   {whole_rows, rows.from_stride, rows.to_stride},
                   {columns.size - whole_columns, columns.from_stride, columns.to_stride});
    from += whole_rows * sizeof(Unit);
    to += whole_rows * rows.to_stride;
    rows.size -= whole_rows;
  }
  CopyEdge<Unit>(from, to, rows, columns);
}

// Rows are consecutive in the source and columns in the target. Tiles let both
// sides use all of a cache line while it is loaded.
template <typename Unit>
void Transpose(const std::byte* from, std::byte* to, Axis rows, Axis columns) {
  constexpr int64_t kTile = std::max<int64_t>(32, 64 / sizeof(Unit));
  for (int64_t row = 0; row < rows.size; row += kTile) {
    const Axis tile_rows = {std::min(kTile, rows.size - row), rows.from_stride, rows.to_stride};
    for (int64_t column = 0; column < columns.size; column += kTile) {
      TransposeTile<Unit>(
          from + row * rows.from_stride + column * columns.from_stride,
          to + row * rows.to_stride + column * columns.to_stride, tile_rows,
          {std::min(kTile, columns.size - column), columns.from_stride, columns.to_stride});
    }
  }
}

template <typename Unit>
StridedCopy::BlockLoop FindLoop(Axis rows, Axis columns) {
  constexpr auto kWidth = static_cast<int64_t>(sizeof(Unit));
  if (columns.to_stride != kWidth) return CopyScattered<Unit>;
  if (columns.from_stride == kWidth) return CopyRuns;
  if (columns.from_stride == 0) return FillRuns<Unit>;
  if (columns.from_stride == -kWidth) return ReverseRuns<Unit>;
  return rows.from_stride == kWidth ? Transpose<Unit> : CopyScattered<Unit>;
}

template <typename T>
void AssignObjects(const std::byte* from, std::byte* to, Axis rows, Axis columns) {
  for (int64_t row = 0; row < rows.size; ++row) {
    for (int64_t i = 0; i < columns.size; ++i) {
      const T& value =
          *reinterpret_cast<const T*>(from + row * rows.from_stride + i * columns.from_stride);
      PollInterrupt(HeapBytes(kDTypeOf<T>, &value, 1));
      *reinterpret_cast<T*>(to + row * rows.to_stride + i * columns.to_stride) = value;
    }
  }
}

}  // namespace

StridedCopy::BlockLoop FindPlainBlockLoop(int64_t width, Axis rows, Axis columns) {
  switch (width) {
    case 1:
      return FindLoop<uint8_t>(rows, columns);
    case 2:
      return FindLoop<uint16_t>(rows, columns);
    case 4:
      return FindLoop<uint32_t>(rows, columns);
    case 8:
      return FindLoop<uint64_t>(rows, columns);
    default:
      return FindLoop<__uint128_t>(rows, columns);
  }
}

StridedCopy::BlockLoop FindObjectBlockLoop(DType dtype) {
  StridedCopy::BlockLoop loop = nullptr;
  Visit<ObjectTypes>(dtype, [&]<typename T>() { loop = AssignObjects<T>; });
  return loop;
}

}  // namespace partita
