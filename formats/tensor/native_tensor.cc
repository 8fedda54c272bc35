#include "formats/tensor/native_tensor.h"

#include <cmath>
#include <limits>

#include "formats/io/bytes.h"
#include "formats/tensor/tensor_bytes.h"
#include "formats/tensor/tensor_cord.h"
#include "partita/v1/partita.pb.h"
#include "tensor/dispatch.h"

namespace partita {
namespace {

// From this magnitude on, a double may have been rounded from the integer that the caller wrote.
constexpr double kFirstInexactInteger = 0x1p53;

template <typename T, typename Number>
bool Holds(Number number) {
  if constexpr (std::is_same_v<T, bool>) {
    return number == 0 || number == 1;
  } else if constexpr (!std::is_integral_v<T>) {
    return !std::isfinite(static_cast<double>(number)) ||
           std::isfinite(ConvertElement<double>(ConvertElement<T>(number)));
  } else if constexpr (std::is_integral_v<Number>) {
    return std::in_range<T>(number);
  } else {
    return std::abs(number) < kFirstInexactInteger && std::trunc(number) == number &&
           std::in_range<T>(static_cast<int64_t>(number));
  }
}

int PartsPerElement(DType dtype) { return kComplexTypes.contains(dtype) ? 2 : 1; }

using PartTypes = RealTypes::With<Half, BFloat16, bool>;

template <typename Number>
absl::Status CopyNumbers(const google::protobuf::RepeatedField<Number>& numbers, Tensor& tensor) {
  if (numbers.empty()) return absl::OkStatus();
  if (tensor.dtype() == DType::kString)
    return InvalidArgument("a string tensor needs string_values or bytes_values");
  if (kCompactTypes.contains(tensor.dtype()))
    return InvalidArgument("a tensor of ", tensor.dtype(), " must be sent as raw bytes");
  return Dispatch<PartTypes>(PartDType(tensor.dtype()), [&]<typename T>() {
    for (int i = 0; i < numbers.size(); ++i) {
      if (!Holds<T>(numbers[i])) {
        const bool needs_exact =
            std::is_floating_point_v<Number> && std::is_integral_v<T> && sizeof(T) == 8;
        return InvalidArgument(
            "value ", i, " is ", numbers[i], ", which ", tensor.dtype(), " cannot hold",
            needs_exact ? " (integers from 2^53 on go in int_values or uint_values)" : "");
      }
      tensor.mutable_data<T>()[i] = ConvertElement<T>(numbers[i]);
    }
    return absl::OkStatus();
  });
}

absl::Status CopyStrings(const google::protobuf::RepeatedPtrField<std::string>& strings,
                         Tensor& tensor) {
  if (strings.empty()) return absl::OkStatus();
  if (tensor.dtype() != DType::kString)
    return InvalidArgument("a tensor of ", tensor.dtype(), " cannot hold strings");
  std::ranges::copy(strings, tensor.mutable_data<std::string>());
  return absl::OkStatus();
}

absl::StatusOr<DType> DTypeOf(const v1::Tensor& message, DType expected) {
  if (message.dtype() == v1::DATA_TYPE_UNSPECIFIED && expected == DType::kInvalid) {
    return InvalidArgument("the tensor has no dtype");
  }
  const std::optional<DType> dtype =
      message.dtype() == v1::DATA_TYPE_UNSPECIFIED ? expected : DTypeFromNumber(message.dtype());
  if (!dtype)
    return InvalidArgument(static_cast<int>(message.dtype()), " is not the number of a dtype");
  if (!IsPlain(*dtype) && dtype != DType::kString)
    return InvalidArgument("a tensor of dtype ", *dtype, " cannot be sent");
  return *dtype;
}

}  // namespace

absl::StatusOr<Tensor> DecodeNativeTensor(const v1::Tensor& message, Allocator& allocator,
                                          DType expected) {
  ASSIGN_OR_RETURN(const DType dtype, DTypeOf(message, expected));
  ASSIGN_OR_RETURN(const Shape shape, Shape::Create(message.shape()));
  const std::initializer_list<int64_t> sizes = {
      message.values_size(),        message.int_values_size(),   message.uint_values_size(),
      message.string_values_size(), message.bytes_values_size(), std::ssize(message.raw())};
  if (std::ranges::count_if(sizes, [](int64_t size) { return size > 0; }) > 1) {
    return InvalidArgument("the tensor gives its elements in more than one field");
  }
  if (!message.raw().empty()) {
    if (dtype == DType::kString)
      return InvalidArgument("a string tensor needs string_values or bytes_values");
    return TensorFromCord(allocator, dtype, shape, message.raw());
  }
  const int64_t given = std::max(sizes);
  const int64_t parts = PartsPerElement(dtype);
  const int64_t needed = shape.num_elements() * parts;
  if (given != needed && (given != parts || needed == 0)) {
    return InvalidArgument("a tensor of ", dtype, shape, " takes ", needed, " values, but ", given,
                           " were given");
  }
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(allocator, dtype, shape));
  RETURN_IF_ERROR(CopyNumbers(message.values(), tensor));
  RETURN_IF_ERROR(CopyNumbers(message.int_values(), tensor));
  RETURN_IF_ERROR(CopyNumbers(message.uint_values(), tensor));
  RETURN_IF_ERROR(CopyStrings(message.string_values(), tensor));
  RETURN_IF_ERROR(CopyStrings(message.bytes_values(), tensor));
  RETURN_IF_ERROR(RepeatLastElement(tensor, given / parts, allocator));
  return tensor;
}

absl::Status EncodeNativeTensor(const Tensor& tensor, bool raw, v1::Tensor& message) {
  const DType dtype = tensor.dtype();
  message.set_dtype(static_cast<v1::DataType>(dtype));
  message.mutable_shape()->Assign(tensor.shape().dims().begin(), tensor.shape().dims().end());
  const auto assign = [](auto* field, auto values) { field->Assign(values.begin(), values.end()); };
  if (dtype == DType::kString) {
    const std::span<const std::string> strings = tensor.values<std::string>();
    assign(std::ranges::all_of(strings, IsUtf8) ? message.mutable_string_values()
                                                : message.mutable_bytes_values(),
           strings);
  } else if (!IsPlain(dtype)) {
    return Unimplemented("a tensor of dtype ", dtype, " cannot be sent");
  } else if (raw || kCompactTypes.contains(dtype)) {
    message.set_raw(TensorToCord(tensor));
  } else if (dtype == DType::kInt64) {
    assign(message.mutable_int_values(), tensor.values<int64_t>());
  } else if (dtype == DType::kUInt64) {
    assign(message.mutable_uint_values(), tensor.values<uint64_t>());
  } else {
    const auto count = static_cast<int>(tensor.size() * PartsPerElement(dtype));
    message.mutable_values()->Reserve(count);
    Visit<PartTypes>(PartDType(dtype), [&]<typename T>() {
      for (int i = 0; i < count; ++i)
        message.add_values(ConvertElement<double>(tensor.data<T>()[i]));
    });
  }
  return absl::OkStatus();
}

}  // namespace partita
