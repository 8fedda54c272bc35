// Kernels for Gather, GatherV2 and GatherNd.

#include "kernels/ops/array/gather.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/cpu/common/copy_bytes.h"
#include "kernels/cpu/common/indices.h"
#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/strided_copy.h"
#include "kernels/framework/kernel.h"
#include "tensor/dispatch.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

using GatherIndexTypes = IndexTypes::With<int16_t>;

// Finding rows and copying them are separate loops over chunks of rows, so that
// the first is compiled for each index type and the second for each width.
constexpr int64_t kChunkRows = 256;

// This row number stands for a row of zeros.
constexpr int64_t kNoRow = -1;

// Fills `rows` with the row of `params` to copy for each output row from `first` on.
using FindRows = absl::FunctionRef<void(int64_t first, std::span<int64_t> rows)>;

template <typename Visitor>
void ForEachChunk(int64_t begin, int64_t end, FindRows find_rows, const Visitor& visitor) {
  std::array<int64_t, kChunkRows> buffer;
  for (int64_t first = begin; first < end; first += kChunkRows) {
    PollInterrupt(16 * kChunkRows);
    const std::span<int64_t> rows(buffer.data(), std::min(kChunkRows, end - first));
    find_rows(first, rows);
    visitor(first, rows);
  }
}

template <size_t kBytes>
void CopyNarrowRows(const std::byte* from, std::span<const int64_t> rows, std::byte* to) {
  static constexpr std::array<std::byte, kBytes> kZeros = {};
  for (const int64_t row : rows) {
    std::memcpy(to, row == kNoRow ? kZeros.data() : from + row * kBytes, kBytes);
    to += kBytes;
  }
}

void CopyPlainRows(const std::byte* from, std::span<const int64_t> rows, int64_t row_bytes,
                   std::byte* to) {
  if (row_bytes == 1) return CopyNarrowRows<1>(from, rows, to);
  if (row_bytes == 4) return CopyNarrowRows<4>(from, rows, to);
  if (row_bytes == 8) return CopyNarrowRows<8>(from, rows, to);
  // Rows are prefetched, since those of a large table are seldom in the cache.
  constexpr size_t kRowsAhead = 8;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i + kRowsAhead < rows.size() && rows[i + kRowsAhead] != kNoRow) {
      __builtin_prefetch(from + rows[i + kRowsAhead] * row_bytes);
    }
    if (rows[i] == kNoRow) {
      InterruptibleClear(to + i * row_bytes, row_bytes);
    } else if (row_bytes > Interrupt::kInterval) {
      InterruptibleCopy(DType::kUInt8, from + rows[i] * row_bytes, to + i * row_bytes, row_bytes);
    } else {
      CopyBytes(from + rows[i] * row_bytes, to + i * row_bytes, row_bytes);
    }
  }
}

// Fills the output with rows of input 0, each of `row_size` elements.
absl::Status GatherRows(int64_t row_size, FindRows find_rows, KernelContext& context) {
  const DType dtype = context.output_dtype(0);
  const int64_t row_bytes = row_size * static_cast<int64_t>(DTypeSize(dtype));
  const int64_t count = context.output(0).size() / row_size;
  const std::byte* from = context.input(0).data();
  std::byte* to = context.output(0).mutable_data();
  if (IsPlain(dtype)) {
    context.ParallelFor(count, 4 + CopyCost(row_bytes), [&](int64_t begin, int64_t end) {
      ForEachChunk(begin, end, find_rows, [&](int64_t first, std::span<const int64_t> rows) {
        CopyPlainRows(from, rows, row_bytes, to + first * row_bytes);
      });
    });
    return absl::OkStatus();
  }

  int64_t heap_bytes = 0;
  ForEachChunk(0, count, find_rows, [&](int64_t /*first*/, std::span<const int64_t> rows) {
    for (const int64_t row : rows) {
      if (row == kNoRow) continue;
      heap_bytes = SaturatingAdd(heap_bytes, HeapBytes(dtype, from + row * row_bytes, row_size));
    }
  });
  RETURN_IF_ERROR(context.RequireMemory(heap_bytes, 1));
  ForEachChunk(0, count, find_rows, [&](int64_t next, std::span<const int64_t> rows) {
    for (const int64_t row : rows) {
      if (row != kNoRow)
        InterruptibleCopy(dtype, from + row * row_bytes, to + next * row_bytes, row_size);
      ++next;
    }
  });
  return absl::OkStatus();
}

bool IsBelow(int64_t index, int64_t limit) {
  return static_cast<uint64_t>(index) < static_cast<uint64_t>(limit);
}

// Names an element of the indices for an error message, such as "indices[1,0]".
std::string NameIndex(const Shape& shape, int64_t position) {
  Dims coordinates(shape.rank());
  Unflatten(position, shape.dims(), coordinates.data());
  return absl::StrCat("indices", coordinates.empty() ? "" : DimsToString(coordinates));
}

template <typename Index>
absl::Status Gather(const GatherGeometry& geometry, KernelContext& context) {
  const std::span<const Index> indices = context.input(1).values<Index>();
  const int64_t limit = geometry.limit;
  const int64_t picks = geometry.picks;
  for (size_t i = 0; i < indices.size(); ++i) {
    if (i % kChunkRows == 0) PollInterrupt(kChunkRows);
    if (!IsBelow(indices[i], limit)) {
      return InvalidArgument(NameIndex(context.input(1).shape(), i), " = ", indices[i],
                             " is not in [0, ", limit, ")");
    }
  }
  const auto find_rows = [&](int64_t first, std::span<int64_t> rows) {
    // A table is one of the [batches, outer] parts of params.
    int64_t table = first / picks;
    int64_t pick = first % picks;
    while (!rows.empty()) {
      const int64_t batch = geometry.batches == 1 ? 0 : table / geometry.outer;
      const Index* picked = indices.data() + batch * picks + pick;
      const int64_t count = std::min<int64_t>(picks - pick, std::ssize(rows));
      for (int64_t i = 0; i < count; ++i) rows[i] = table * limit + picked[i];
      rows = rows.subspan(count);
      pick = 0;
      ++table;
    }
  };
  return GatherRows(geometry.inner, find_rows, context);
}

absl::StatusOr<Kernel> MakeGather(const OpContext& op) {
  ASSIGN_OR_RETURN(const GatherGeometry geometry, GatherGeometry::Of(op));
  return Dispatch<GatherIndexTypes>(
      op.dtype(1), [&]<typename Index>() { return MakeKernel(Gather<Index>, geometry); });
}

struct GatherNdParams {
  GatherNdGeometry geometry;
  bool ignores_bad_indices = false;
};

template <typename Index>
absl::Status GatherNd(const GatherNdParams& params, KernelContext& context) {
  const std::span<const int64_t> limits = params.geometry.limits;
  const Tensor& indices = context.input(1);
  const auto tuple_at = [&](int64_t pick) { return indices.data<Index>() + pick * limits.size(); };
  const auto row_at = [&](int64_t pick) {
    const Index* tuple = tuple_at(pick);
    int64_t row = 0;
    for (size_t axis = 0; axis < limits.size(); ++axis) {
      if (!IsBelow(tuple[axis], limits[axis])) return kNoRow;
      row = row * limits[axis] + tuple[axis];
    }
    return row;
  };
  for (int64_t pick = 0; !params.ignores_bad_indices && pick < params.geometry.picks; ++pick) {
    PollInterrupt();
    if (row_at(pick) == kNoRow) {
      return InvalidArgument(NameIndex(indices.shape().Sub(0, indices.rank() - 1), pick), " = ",
                             DimsToString(Dims(tuple_at(pick), tuple_at(pick + 1))),
                             " is out of range for shape ", context.input(0).shape());
    }
  }
  const auto find_rows = [&](int64_t first, std::span<int64_t> rows) {
    for (int64_t& row : rows) row = row_at(first++);
  };
  return GatherRows(params.geometry.inner, find_rows, context);
}

absl::StatusOr<Kernel> MakeGatherNd(const OpContext& op) {
  GatherNdParams params;
  ASSIGN_OR_RETURN(params.geometry, GatherNdGeometry::Create(op.shape(0), op.shape(1)));
  ASSIGN_OR_RETURN(params.ignores_bad_indices, IgnoresBadIndices(op));
  return Dispatch<GatherIndexTypes>(
      op.dtype(1), [&]<typename Index>() { return MakeKernel(GatherNd<Index>, params); });
}

}  // namespace

void AddGatherKernels(KernelRegistry& kernels) {
  kernels.Add("Gather", MakeGather);
  kernels.Add("GatherV2", MakeGather);
  kernels.Add("GatherNd", MakeGatherNd);
}

}  // namespace partita
