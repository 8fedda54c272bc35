#include "kernels/framework/broadcast.h"

#include <algorithm>

#include "tensor/errors.h"

namespace partita {
namespace {

// The size of the axis that is `back` from the last, or one if there is none.
int64_t SizeFromEnd(const Shape& shape, int back) {
  return back < shape.rank() ? shape[-1 - back] : 1;
}

}  // namespace

bool CanBroadcast(const Shape& a, const Shape& b) {
  for (int back = 0; back < std::min(a.rank(), b.rank()); ++back) {
    const int64_t a_size = SizeFromEnd(a, back);
    const int64_t b_size = SizeFromEnd(b, back);
    if (a_size != b_size && a_size != 1 && b_size != 1) return false;
  }
  return true;
}

absl::StatusOr<Shape> BroadcastShapes(const Shape& a, const Shape& b) {
  if (a == b) return a;
  if (!CanBroadcast(a, b)) {
    return InvalidArgument("shapes ", a, " and ", b, " are incompatible for broadcasting");
  }
  const int rank = std::max(a.rank(), b.rank());
  Dims dims(rank);
  for (int back = 0; back < rank; ++back) {
    const int64_t a_size = SizeFromEnd(a, back);
    dims[rank - 1 - back] = a_size == 1 ? SizeFromEnd(b, back) : a_size;
  }
  return Shape::Create(dims);
}

BroadcastLayout BroadcastLayout::Of(const Shape& result,
                                    std::initializer_list<const Shape*> operands) {
  // The layout is built from the last axis to the first, and then reversed.
  BroadcastLayout layout;
  layout.strides.resize(operands.size());
  Dims elements_behind(operands.size(), 1);
  for (int back = 0; back < result.rank(); ++back) {
    const int64_t size = SizeFromEnd(result, back);
    if (size == 1) continue;
    bool merges = !layout.dims.empty();
    for (size_t i = 0; merges && i < operands.size(); ++i) {
      const bool repeats = SizeFromEnd(*operands.begin()[i], back) == 1;
      merges = repeats == (layout.strides[i].back() == 0);
    }
    if (merges) {
      layout.dims.back() *= size;
    } else {
      layout.dims.push_back(size);
    }
    for (size_t i = 0; i < operands.size(); ++i) {
      const int64_t own_size = SizeFromEnd(*operands.begin()[i], back);
      if (!merges) layout.strides[i].push_back(own_size == 1 ? 0 : elements_behind[i]);
      elements_behind[i] *= own_size;
    }
  }
  const size_t rank = std::max<size_t>(layout.dims.size(), 2);
  layout.dims.resize(rank, 1);
  std::ranges::reverse(layout.dims);
  for (Dims& strides : layout.strides) {
    strides.resize(rank, 0);
    std::ranges::reverse(strides);
  }
  return layout;
}

}  // namespace partita
