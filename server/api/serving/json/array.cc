#include "server/api/serving/json/array.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/str_join.h"
#include "formats/tensor/number.h"
#include "server/models/servable/signature.h"
#include "tensor/errors.h"

namespace partita {
namespace {

using Type = JsonCursor::Type;

// This limit on nesting bounds the recursion.
constexpr size_t kMaxLevels = 64;
constexpr size_t kFirstBytes = 256;

std::string Describe(JsonCursor json) {
  switch (json.type()) {
    case Type::kNull:
      return "null";
    case Type::kBool:
      return "a boolean";
    case Type::kString:
      return "a string";
    case Type::kNumber:
      break;
    default:
      return json.IsBase64() ? "a string" : R"(an object other than {"b64": "…"})";
  }
  const JsonCursor::Number number = json.TakeNumber();
  const char* kind = std::holds_alternative<double>(number) ? "the float " : "";
  return std::visit([&](auto value) { return absl::StrCat(kind, value); }, number);
}

}  // namespace

absl::StatusOr<JsonArray> JsonArray::Create(DType dtype, Allocator& allocator) {
  if (dtype != DType::kString && !kPlainTypes.contains(dtype))
    return InvalidArgument("JSON has no form for ", dtype);
  ASSIGN_OR_RETURN(Tensor element, Tensor::Allocate(allocator, dtype, Shape()));
  return JsonArray(std::move(element), allocator);
}

absl::Status JsonArray::Append(JsonCursor& json) {
  sizes_.clear();
  indices_.clear();
  has_rank_ = false;
  const int64_t before = count_;
  RETURN_IF_ERROR(Read(json, 0));
  if (rows_ == 0) row_shape_ = sizes_;
  if (sizes_ == row_shape_) {
    ++rows_;
    return absl::OkStatus();
  }
  if (count_ - before != before / rows_) {
    return InvalidArgument("its lists are ragged (Expecting tensor size: ", before / rows_,
                           " but got: ", count_ - before, ")");
  }
  return InvalidArgument("its lists are ragged (Expecting shape [", absl::StrJoin(row_shape_, ","),
                         "] but got: [", absl::StrJoin(sizes_, ","), "])");
}

absl::Status JsonArray::Read(JsonCursor& json, size_t level) {
  if (json.type() != Type::kList) {
    has_rank_ = true;
    if (level == sizes_.size()) return ReadElement(json);
    return Ragged(level, absl::StrCat("a value was found at incorrect level: ", level));
  }
  if (!has_rank_) {
    if (level == kMaxLevels) return InvalidArgument("it has more than ", kMaxLevels, " levels");
    sizes_.push_back(-1);
    indices_.push_back(0);
  } else if (level == sizes_.size()) {
    return Ragged(level, absl::StrCat("Encountered list at unexpected level: ", level));
  }
  int64_t size = 0;
  for (json.Enter(); json.Next(); ++size) {
    indices_[level] = size;
    RETURN_IF_ERROR(Read(json, level + 1));
  }
  has_rank_ = true;
  if (sizes_[level] < 0) sizes_[level] = size;
  if (sizes_[level] == size) return absl::OkStatus();
  return Ragged(level, absl::StrCat("Encountered list at unexpected size: ", size,
                                    " at level: ", level, " expected size: ", sizes_[level]));
}

absl::Status JsonArray::Ragged(size_t level, std::string_view detail) const {
  return InvalidArgument("its lists are ragged near [",
                         absl::StrJoin(indices_.begin(), indices_.begin() + level, "]["), "] (",
                         detail, ")");
}

absl::Status JsonArray::ReadElement(JsonCursor& json) {
  const JsonCursor start = json;
  const DType dtype = element_.dtype();
  bool fits = false;
  if (dtype == DType::kString) {
    if ((fits = json.IsBytes())) {
      ASSIGN_OR_RETURN(texts_.emplace_back(), json.TakeBytes());
    }
  } else if (dtype == DType::kBool) {
    if ((fits = json.type() == Type::kBool)) Push(json.TakeBool());
  } else {
    fits = json.type() == Type::kNumber && Store(json.TakeNumber());
  }
  if (!fits) {
    return InvalidArgument("element ", count_, " is ", Describe(start),
                           ", which is not of expected type: ", TensorFlowName(dtype));
  }
  ++count_;
  return absl::OkStatus();
}

char* JsonArray::Room(size_t width) {
  const size_t used = count_ * width;
  if (used + width > bytes_.size()) bytes_.resize(std::max(2 * used, kFirstBytes));
  return bytes_.data() + used;
}

template <typename T>
void JsonArray::Push(T value) {
  std::memcpy(Room(sizeof(value)), &value, sizeof(value));
}

template <typename T>
bool JsonArray::PushInteger(const JsonCursor::Number& number) {
  const int64_t* value = std::get_if<int64_t>(&number);
  if (value == nullptr || !std::in_range<T>(*value)) return false;
  Push(static_cast<T>(*value));
  return true;
}

bool JsonArray::Store(const JsonCursor::Number& number) {
  // The common dtypes have a fast path.
  switch (element_.dtype()) {
    case DType::kFloat32:
      Push(NumberAs<float>(number));
      return true;
    case DType::kFloat64:
      Push(NumberAs<double>(number));
      return true;
    case DType::kUInt8:
      return PushInteger<uint8_t>(number);
    case DType::kInt32:
      return PushInteger<int32_t>(number);
    case DType::kInt64:
      return PushInteger<int64_t>(number);
    default:
      break;
  }
  if ((std::holds_alternative<double>(number) && kIntegerTypes.contains(element_.dtype())) ||
      !SetNumberAt(element_, 0, {.real = NumberAs<long double>(number)}))
    return false;
  const std::string_view bytes = element_.bytes();
  bytes.copy(Room(bytes.size()), bytes.size());
  return true;
}

absl::StatusOr<Tensor> JsonArray::TakeTensor(bool stacks) {
  Dims sizes = row_shape_;
  if (stacks) sizes.insert(sizes.begin(), rows_);
  ASSIGN_OR_RETURN(const Shape shape, Shape::Create(sizes));
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(*allocator_, element_.dtype(), shape));
  if (tensor.dtype() == DType::kString) {
    std::ranges::move(std::exchange(texts_, {}), tensor.mutable_data<std::string>());
  } else {
    std::copy_n(std::exchange(bytes_, {}).begin(), tensor.byte_size(), tensor.mutable_data<char>());
  }
  return tensor;
}

}  // namespace partita
