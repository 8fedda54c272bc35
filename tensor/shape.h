#ifndef PARTITA_TENSOR_SHAPE_H_
#define PARTITA_TENSOR_SHAPE_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"

namespace partita {

// A list of sizes, strides or axes. Common ranks need no allocation.
using Dims = absl::InlinedVector<int64_t, 5>;

std::string DimsToString(std::span<const int64_t> dims);

// The sizes of a tensor. The product of any subset of them, times any element size, fits in
// int64_t.
class Shape {
 public:
  static constexpr int kMaxRank = 254;
  static constexpr int64_t kMaxElements = int64_t{1} << 55;

  Shape() = default;
  // These are for sizes that are known to be valid. Sizes from a caller must go through Create.
  Shape(std::initializer_list<int64_t> dims) : Shape(Dims(dims)) {}
  explicit Shape(Dims dims);

  static absl::StatusOr<Shape> Create(std::span<const int64_t> dims);

  int rank() const { return static_cast<int>(dims_.size()); }
  int64_t num_elements() const { return num_elements_; }
  const Dims& dims() const { return dims_; }
  // A negative axis counts from the end.
  int64_t operator[](int axis) const { return dims_[axis < 0 ? axis + rank() : axis]; }

  // The axes in [begin, end), and their product.
  Shape Sub(int begin, int end) const;
  Shape From(int begin) const { return Sub(begin, rank()); }
  int64_t Product(int begin, int end) const;
  // The row-major strides, in elements.
  Dims Strides() const;

  std::string ToString() const { return DimsToString(dims_); }

  friend bool operator==(const Shape& a, const Shape& b) {
    if (a.dims_.size() != b.dims_.size()) return false;
    for (size_t i = 0; i < a.dims_.size(); ++i) {
      if (a.dims_[i] != b.dims_[i]) return false;
    }
    return true;
  }

  template <typename Sink>
  friend void AbslStringify(Sink& sink, const Shape& shape) {
    sink.Append(shape.ToString());
  }

 private:
  Dims dims_;
  int64_t num_elements_ = 1;
};

// A shape of which the rank, or some sizes (-1), may be unknown.
class PartialShape {
 public:
  PartialShape() = default;
  explicit PartialShape(const Shape& shape) : dims_(shape.dims()) {}

  static absl::StatusOr<PartialShape> Create(std::span<const int64_t> dims);

  bool has_rank() const { return dims_.has_value(); }
  // Empty if the rank is unknown.
  std::span<const int64_t> dims() const {
    return dims_ ? std::span<const int64_t>(*dims_) : std::span<const int64_t>();
  }

  bool Accepts(const Shape& shape) const;
  // The shape, if all of it is known.
  std::optional<Shape> AsShape() const;
  // Combines what is known in both shapes, and fails if they disagree.
  absl::StatusOr<PartialShape> Merge(const PartialShape& other) const;

  std::string ToString() const;

  friend bool operator==(const PartialShape&, const PartialShape&) = default;

  template <typename Sink>
  friend void AbslStringify(Sink& sink, const PartialShape& shape) {
    sink.Append(shape.ToString());
  }

 private:
  std::optional<Dims> dims_;
};

// `first` followed by `second`.
Dims Join(std::span<const int64_t> first, std::span<const int64_t> second);

}  // namespace partita

#endif  // PARTITA_TENSOR_SHAPE_H_
