#ifndef PARTITA_CLIENT_CPP_ARRAY_H_
#define PARTITA_CLIENT_CPP_ARRAY_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "tensor/tensor.h"

namespace partita::client {
namespace internal {
struct ArrayState;
}  // namespace internal

using partita::DType;
using partita::PartialShape;
using partita::Shape;
using partita::Tensor;

struct TensorSpec {
  TensorSpec() = default;
  // Of any shape.
  TensorSpec(DType dtype) : dtype(dtype) {}  // NOLINT(google-explicit-constructor)
  TensorSpec(DType dtype, PartialShape shape) : dtype(dtype), shape(std::move(shape)) {}
  // A negative size is unknown.
  TensorSpec(DType dtype, std::initializer_list<int64_t> sizes);

  // Whether every tensor that fits `other` fits this.
  bool Covers(const TensorSpec& other) const;
  // The narrowest that covers both shapes.
  TensorSpec Relaxed(const PartialShape& other) const;
  std::string ToString() const;

  friend bool operator==(const TensorSpec&, const TensorSpec&) = default;

  DType dtype = DType::kInvalid;
  PartialShape shape;
};

// What ops take and give: a tensor, or inside a trace a symbol for one. It may hold an
// error instead, which ops pass on, so a formula needs one check at its end. Immutable.
class Array {
 public:
  // An error, until it is assigned.
  Array();
  // NOLINTBEGIN(google-explicit-constructor): literals stand for arrays.
  Array(Tensor value);
  // These two take the dtype of the other operands, and are otherwise float32 and int32.
  Array(double value);
  Array(int value);
  Array(int64_t value);
  Array(bool value);
  Array(const char* value);
  // NOLINTEND(google-explicit-constructor)
  explicit Array(std::shared_ptr<const internal::ArrayState> state) : state_(std::move(state)) {}

  // Inside a trace, it fails the trace too.
  static Array Error(absl::Status status);

  const absl::Status& status() const;
  bool ok() const { return status().ok(); }
  bool is_symbolic() const;

  const TensorSpec& spec() const;
  DType dtype() const { return spec().dtype; }
  const PartialShape& shape() const { return spec().shape; }
  // -1 if it is not known. A negative axis counts from the end.
  int64_t dim(int axis) const;

  // A symbol has none.
  absl::StatusOr<Tensor> value() const;

  const internal::ArrayState& state() const { return *state_; }

 private:
  std::shared_ptr<const internal::ArrayState> state_;
};

}  // namespace partita::client

#endif  // PARTITA_CLIENT_CPP_ARRAY_H_
