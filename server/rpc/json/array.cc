#include "server/rpc/json/array.h"

#include "formats/number.h"
#include "kernels/tensor/errors.h"

namespace partita {

bool JsonArray::Open() {
  if (!Count() || rank_ == depth()) return false;
  counts_.push_back(0);
  if (sizes_.size() < counts_.size()) sizes_.push_back(-1);
  return true;
}

bool JsonArray::Close() {
  const int64_t count = counts_.back();
  counts_.pop_back();
  int64_t& size = sizes_[counts_.size()];
  if (size < 0) size = count;
  return size == count;
}

std::string JsonArray::Place() const {
  std::string place;
  for (const int64_t count : counts_)
    absl::StrAppend(&place, "[", std::max<int64_t>(count - 1, 0), "]");
  return place;
}

template <typename T>
T JsonArray::NumberAs(size_t i) const {
  if (kinds_[i] == Kind::kReal) return static_cast<T>(std::bit_cast<double>(bits_[i]));
  return kinds_[i] == Kind::kInteger ? static_cast<T>(static_cast<int64_t>(bits_[i]))
                                     : static_cast<T>(bits_[i]);
}

bool JsonArray::Store(size_t i, Tensor& tensor) {
  switch (tensor.dtype()) {
    case DType::kFloat32:
      tensor.mutable_data<float>()[i] = NumberAs<float>(i);
      return IsNumber(i);
    case DType::kFloat64:
      tensor.mutable_data<double>()[i] = NumberAs<double>(i);
      return IsNumber(i);
    case DType::kBool:
      tensor.mutable_data<bool>()[i] = bits_[i] != 0;
      return kinds_[i] == Kind::kBool;
    case DType::kString:
      if (kinds_[i] == Kind::kText)
        tensor.mutable_data<std::string>()[i] = std::move(texts_[bits_[i]]);
      return kinds_[i] == Kind::kText;
    default:
      return IsNumber(i) && (kinds_[i] != Kind::kReal || !kIntegerTypes.contains(tensor.dtype())) &&
             SetNumberAt(tensor, static_cast<int64_t>(i), {.real = NumberAs<long double>(i)});
  }
}

std::string JsonArray::Describe(size_t i) const {
  switch (kinds_[i]) {
    case Kind::kInteger:
      return absl::StrCat(NumberAs<int64_t>(i));
    case Kind::kUnsigned:
      return absl::StrCat(bits_[i]);
    case Kind::kReal:
      return absl::StrCat("the float ", NumberAs<double>(i));
    case Kind::kBool:
      return "a boolean";
    case Kind::kText:
      break;
  }
  return "a string";
}

absl::StatusOr<Tensor> JsonArray::TakeTensor(DType dtype, Allocator& allocator) {
  if (dtype != DType::kString && !kPlainTypes.contains(dtype))
    return InvalidArgument("JSON has no form for ", dtype);
  ASSIGN_OR_RETURN(const Shape shape, Shape::Create(sizes_));
  if (shape.num_elements() != std::ssize(kinds_)) return InvalidArgument("its lists are ragged");
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(allocator, dtype, shape));
  for (size_t i = 0; i < kinds_.size(); ++i) {
    if (!Store(i, tensor))
      return InvalidArgument("element ", i, " is ", Describe(i), ", which is not ", dtype);
  }
  *this = JsonArray();
  return tensor;
}

}  // namespace partita
