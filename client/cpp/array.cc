#include "client/cpp/array.h"

#include <algorithm>

#include "client/cpp/internal/trace.h"

namespace partita::client {
namespace {

using internal::ArrayState;

std::shared_ptr<const ArrayState> Share(ArrayState state) {
  return std::make_shared<const ArrayState>(std::move(state));
}

ArrayState Concrete(Tensor value) {
  if (!value.valid()) return {.status = InvalidArgument("the tensor has no value")};
  return {.spec = {value.dtype(), PartialShape(value.shape())},
          .value = std::move(value),
          .is_literal = internal::Trace::Current() != nullptr};
}

ArrayState Number(Tensor value, double number) {
  ArrayState state = Concrete(std::move(value));
  state.is_literal = true;
  state.number = number;
  return state;
}

}  // namespace

TensorSpec::TensorSpec(DType dtype, std::initializer_list<int64_t> sizes) : dtype(dtype) {
  Dims dims;
  for (const int64_t size : sizes) dims.push_back(std::max<int64_t>(size, -1));
  shape = PartialShape::Create(dims).value_or(PartialShape());
}

bool TensorSpec::Covers(const TensorSpec& other) const {
  return dtype == other.dtype && Relaxed(other.shape) == *this;
}

TensorSpec TensorSpec::Relaxed(const PartialShape& other) const {
  if (!shape.has_rank() || !other.has_rank() || shape.dims().size() != other.dims().size())
    return dtype;
  Dims dims(shape.dims().begin(), shape.dims().end());
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] != other.dims()[i]) dims[i] = -1;
  }
  return {dtype, PartialShape::Create(dims).value()};
}

std::string TensorSpec::ToString() const { return absl::StrCat(dtype, shape); }

Array::Array() : Array(Share({.status = InvalidArgument("the array was never assigned")})) {}
Array::Array(Tensor value) : Array(Share(Concrete(std::move(value)))) {}
Array::Array(double value)
    : Array(Share(Number(Tensor::Scalar(ConvertElement<float>(value)), value))) {}
Array::Array(int value) : Array(Share(Number(Tensor::Scalar<int32_t>(value), value))) {}
Array::Array(int64_t value) : Array(Tensor::Scalar(value)) {}
Array::Array(bool value) : Array(Tensor::Scalar(value)) {}
Array::Array(const char* value) : Array(Tensor::Scalar<std::string>(value)) {}

Array Array::Error(absl::Status status) {
  if (status.ok()) status = InvalidArgument("an array was made of no error");
  internal::ErrorWatch::Report(status);
  return Array(Share({.status = std::move(status)}));
}

const absl::Status& Array::status() const { return state_->status; }
bool Array::is_symbolic() const { return state_->trace != nullptr; }
const TensorSpec& Array::spec() const { return state_->spec; }

int64_t Array::dim(int axis) const {
  const std::span<const int64_t> dims = shape().dims();
  const int64_t position = axis < 0 ? axis + std::ssize(dims) : axis;
  return position >= 0 && position < std::ssize(dims) ? dims[position] : -1;
}

absl::StatusOr<Tensor> Array::value() const {
  RETURN_IF_ERROR(status());
  if (is_symbolic()) {
    return FailedPrecondition("a symbol of a trace has no value: branch with Cond, return it ",
                              "from the function, or debug with RunFunctionsOpByOp");
  }
  return state_->value;
}

}  // namespace partita::client
