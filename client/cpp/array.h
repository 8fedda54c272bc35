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

// A dtype and a partly known shape, like tf.TensorSpec.
struct TensorSpec {
  TensorSpec() = default;
  // Matches any shape.
  TensorSpec(DType dtype) : dtype(dtype) {}  // NOLINT(google-explicit-constructor)
  TensorSpec(DType dtype, PartialShape shape) : dtype(dtype), shape(std::move(shape)) {}
  // A negative size is unknown.
  TensorSpec(DType dtype, std::initializer_list<int64_t> sizes);

  // Whether every tensor that fits `other` fits this.
  bool Covers(const TensorSpec& other) const;
  // Returns the narrowest spec that covers both this shape and `other`.
  TensorSpec Relaxed(const PartialShape& other) const;
  std::string ToString() const;

  friend bool operator==(const TensorSpec&, const TensorSpec&) = default;

  DType dtype = DType::kInvalid;
  PartialShape shape;
};

// The type that ops take and return. It is a concrete tensor or, while a function is being traced,
// a symbol that stands for one. It may hold an error instead, which ops pass on, so a formula needs
// only one check at its end. Immutable.
class Array {
 public:
  // A default Array holds an error until it is assigned.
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

  // Returns an Array that holds the error. Inside a trace, this fails the trace too.
  static Array Error(absl::Status status);

  const absl::Status& status() const;
  bool ok() const { return status().ok(); }
  bool is_symbolic() const;

  const TensorSpec& spec() const;
  DType dtype() const { return spec().dtype; }
  const PartialShape& shape() const { return spec().shape; }
  // Returns the size of an axis, or -1 if it is unknown. A negative axis counts from the end.
  int64_t dim(int axis) const;

  // Returns the concrete tensor. Fails for a symbol.
  absl::StatusOr<Tensor> value() const;

  const internal::ArrayState& state() const { return *state_; }

 private:
  std::shared_ptr<const internal::ArrayState> state_;
};

}  // namespace partita::client

#endif  // PARTITA_CLIENT_CPP_ARRAY_H_
