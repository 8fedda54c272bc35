#include "tensor/shape.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "tensor/errors.h"

namespace partita {
namespace {

// Sizes of zero and below are skipped, so that the check also covers every product of the other
// sizes.
absl::Status CheckExtent(std::span<const int64_t> dims) {
  if (dims.size() > Shape::kMaxRank) {
    return InvalidArgument("a shape has rank ", dims.size(), ", above the limit of ",
                           Shape::kMaxRank);
  }
  int64_t product = 1;
  for (const int64_t size : dims) {
    if (size <= 0) continue;
    if (__builtin_mul_overflow(product, size, &product) || product > Shape::kMaxElements) {
      return InvalidArgument("shape ", DimsToString(dims), " has too many elements");
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::string DimsToString(std::span<const int64_t> dims) {
  return absl::StrCat("[", absl::StrJoin(dims, ","), "]");
}

Dims Join(std::span<const int64_t> first, std::span<const int64_t> second) {
  Dims joined(first.begin(), first.end());
  joined.insert(joined.end(), second.begin(), second.end());
  return joined;
}

Shape::Shape(Dims dims) : dims_(std::move(dims)), num_elements_(Product(0, rank())) {}

absl::StatusOr<Shape> Shape::Create(std::span<const int64_t> dims) {
  RETURN_IF_ERROR(CheckExtent(dims));
  if (std::ranges::any_of(dims, [](int64_t size) { return size < 0; })) {
    return InvalidArgument("shape ", DimsToString(dims), " has a negative size");
  }
  return Shape(Dims(dims.begin(), dims.end()));
}

Shape Shape::Sub(int begin, int end) const {
  return Shape(Dims(dims_.begin() + begin, dims_.begin() + end));
}

int64_t Shape::Product(int begin, int end) const {
  int64_t product = 1;
  for (int axis = begin; axis < end; ++axis) product *= dims_[axis];
  return product;
}

Dims Shape::Strides() const {
  Dims strides(dims_.size());
  int64_t stride = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= dims_[axis];
  }
  return strides;
}

absl::StatusOr<PartialShape> PartialShape::Create(std::span<const int64_t> dims) {
  RETURN_IF_ERROR(CheckExtent(dims));
  if (std::ranges::any_of(dims, [](int64_t size) { return size < -1; })) {
    return InvalidArgument("shape ", DimsToString(dims), " has a size below -1");
  }
  PartialShape shape;
  shape.dims_.emplace(dims.begin(), dims.end());
  return shape;
}

bool PartialShape::Accepts(const Shape& shape) const {
  const auto fits = [](int64_t wanted, int64_t size) { return wanted < 0 || wanted == size; };
  return !dims_ || std::ranges::equal(*dims_, shape.dims(), fits);
}

std::optional<Shape> PartialShape::AsShape() const {
  if (!dims_ || std::ranges::count(*dims_, -1) > 0) return std::nullopt;
  return Shape(*dims_);
}

absl::StatusOr<PartialShape> PartialShape::Merge(const PartialShape& other) const {
  if (!dims_) return other;
  if (!other.dims_) return *this;
  const auto agree = [](int64_t a, int64_t b) { return a < 0 || b < 0 || a == b; };
  if (!std::ranges::equal(*dims_, *other.dims_, agree)) {
    return InvalidArgument("shapes ", *this, " and ", other, " do not agree");
  }
  Dims merged = *dims_;
  for (size_t axis = 0; axis < merged.size(); ++axis) {
    merged[axis] = std::max(merged[axis], (*other.dims_)[axis]);
  }
  return Create(merged);
}

std::string PartialShape::ToString() const {
  if (!dims_) return "[...]";
  const auto format = [](std::string* out, int64_t size) {
    absl::StrAppend(out, size < 0 ? "?" : absl::StrCat(size));
  };
  return absl::StrCat("[", absl::StrJoin(*dims_, ",", format), "]");
}

}  // namespace partita
