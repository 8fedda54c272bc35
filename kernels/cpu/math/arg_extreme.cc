// Kernels for ArgMax and ArgMin. The first of equal extremes is chosen, and NaN is ignored.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "kernels/cpu/common/via_float.h"
#include "kernels/cpu/simd/convert.h"
#include "kernels/cpu/simd/reduce_loops.h"
#include "kernels/framework/kernel.h"
#include "tensor/dispatch.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

constexpr int64_t kTileLength = 256;
// Long rows of floats are searched in spans of this length, each with SIMD.
constexpr int64_t kSpanLength = 128;

// The input is [outer, length, inner], and the output [outer, inner].
struct Search {
  int64_t length = 1;
  int64_t inner = 1;
  // Finds `count` positions, from result `first` on.
  void (*find)(const Search& search, const void* input, int64_t first, int64_t count,
               int64_t* positions) = nullptr;
  ReduceLoops extremes;
  ConvertLoop to_output = nullptr;
};

template <bool kMax, typename T>
bool Beats(T a, T b) {
  return kMax ? a > b : a < b;
}

template <bool kMax, typename T>
constexpr T kWorst = kMax ? std::numeric_limits<T>::lowest() : std::numeric_limits<T>::max();

template <bool kMax, typename T>
int64_t SearchElements(const T* row, int64_t length) {
  T best = kWorst<kMax, T>;
  int64_t position = 0;
  InterruptibleFor(length, 4, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (!Beats<kMax>(row[i], best)) continue;
      best = row[i];
      position = i;
    }
  });
  return position;
}

// Finds the span that holds the extreme, and only then its place in that span.
template <bool kMax, typename T>
int64_t SearchSpans(const Search& search, const T* row) {
  T best = kWorst<kMax, T>;
  int64_t best_start = 0;
  for (int64_t start = 0; start < search.length; start += kSpanLength) {
    PollInterrupt();
    T extreme;
    search.extremes.each_row(row + start, 1, std::min(kSpanLength, search.length - start), 0,
                             &extreme);
    if (std::isnan(extreme)) return SearchElements<kMax>(row, search.length);
    if (!Beats<kMax>(extreme, best)) continue;
    best = extreme;
    best_start = start;
  }
  const int64_t length = std::min(kSpanLength, search.length - best_start);
  return best_start + SearchElements<kMax>(row + best_start, length);
}

template <bool kMax, typename T>
void SearchRows(const Search& search, const void* input, int64_t first, int64_t count,
                int64_t* positions) {
  for (int64_t i = 0; i < count; ++i) {
    const T* row = static_cast<const T*>(input) + (first + i) * search.length;
    if constexpr (std::is_floating_point_v<T>) {
      if (search.length >= 2 * kSpanLength) {
        positions[i] = SearchSpans<kMax>(search, row);
        continue;
      }
    }
    positions[i] = SearchElements<kMax>(row, search.length);
  }
}

template <bool kMax, typename T>
void SearchColumns(const Search& search, const void* input, int64_t first, int64_t count,
                   int64_t* positions) {
  std::array<T, kTileLength> best;
  best.fill(kWorst<kMax, T>);
  std::fill_n(positions, count, 0);
  for (int64_t done = 0; done < count;) {
    const int64_t outer = (first + done) / search.inner;
    const int64_t col = (first + done) % search.inner;
    const int64_t width = std::min(search.inner - col, count - done);
    const T* row = static_cast<const T*>(input) + outer * search.length * search.inner + col;
    for (int64_t position = 0; position < search.length; ++position) {
      PollInterrupt();
      for (int64_t i = 0; i < width; ++i) {
        const T value = row[position * search.inner + i];
        if (!Beats<kMax>(value, best[done + i])) continue;
        best[done + i] = value;
        positions[done + i] = position;
      }
    }
    done += width;
  }
}

absl::Status FindPositions(const Search& search, KernelContext& context) {
  Tensor& output = context.output(0);
  const size_t size = DTypeSize(output.dtype());
  ParallelForCoarse(
      context.runner(), output.size(), 4 * search.length, [&](int64_t begin, int64_t end) {
        std::array<int64_t, kTileLength> positions;
        for (int64_t first = begin; first < end; first += kTileLength) {
          const int64_t count = std::min(kTileLength, end - first);
          search.find(search, context.input(0).data(), first, count, positions.data());
          search.to_output(positions.data(), output.mutable_data() + first * size, count);
        }
      });
  return absl::OkStatus();
}

template <bool kMax>
absl::StatusOr<Kernel> MakeSearch(const OpContext& op) {
  ASSIGN_OR_RETURN(const int axis, op.AxisInput(1, op.rank(0)));
  Search search{.length = op.shape(0)[axis], .inner = op.shape(0).Product(axis + 1, op.rank(0))};
  const DType dtype = op.dtype(0) == DType::kBool ? DType::kUInt8 : op.dtype(0);
  ASSIGN_OR_RETURN(search.find, Dispatch<RealTypes>(dtype, [&]<typename T>() {
                     return search.inner == 1 ? SearchRows<kMax, T> : SearchColumns<kMax, T>;
                   }));
  ASSIGN_OR_RETURN(search.extremes, ReduceLoops::Find(kMax ? Reducer::kMax : Reducer::kMin, dtype));
  ASSIGN_OR_RETURN(search.to_output, FindConvertLoop(DType::kInt64, op.output_dtype(0)));
  return MakeKernel(FindPositions, search);
}

}  // namespace

void AddArgExtremeKernels(KernelRegistry& kernels) {
  kernels.Add("ArgMax", ViaFloat(MakeSearch<true>));
  kernels.Add("ArgMin", ViaFloat(MakeSearch<false>));
}

}  // namespace partita
