#include "tensor/dtype.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "tensor/elements.h"

namespace partita {
namespace {

struct Description {
  std::string_view name = "invalid";
  size_t size = 0;
};

template <typename T>
constexpr void Describe(std::array<Description, kDTypeLimit>& table, std::string_view name) {
  table[static_cast<int>(kDTypeOf<T>)] = {.name = name, .size = sizeof(T)};
}

constexpr std::array<Description, kDTypeLimit> kDescriptions = [] {
  std::array<Description, kDTypeLimit> table{};
  table.fill(Description{});
  Describe<Half>(table, "float16");
  Describe<BFloat16>(table, "bfloat16");
  Describe<float>(table, "float32");
  Describe<double>(table, "float64");
  Describe<int8_t>(table, "int8");
  Describe<int16_t>(table, "int16");
  Describe<int32_t>(table, "int32");
  Describe<int64_t>(table, "int64");
  Describe<uint8_t>(table, "uint8");
  Describe<uint16_t>(table, "uint16");
  Describe<uint32_t>(table, "uint32");
  Describe<uint64_t>(table, "uint64");
  Describe<Complex64>(table, "complex64");
  Describe<Complex128>(table, "complex128");
  Describe<bool>(table, "bool");
  Describe<std::string>(table, "string");
  Describe<ResourceHandle>(table, "resource");
  Describe<Variant>(table, "variant");
  const auto compact = [&](DType dtype, std::string_view name, size_t size) {
    table[static_cast<int>(dtype)] = {.name = name, .size = size};
  };
  compact(DType::kFloat8E5M2, "float8_e5m2", 1);
  compact(DType::kFloat8E4M3, "float8_e4m3fn", 1);
  compact(DType::kInt4, "int4", 1);
  compact(DType::kUInt4, "uint4", 1);
  compact(DType::kQInt8, "qint8", 1);
  compact(DType::kQUInt8, "quint8", 1);
  compact(DType::kQInt16, "qint16", 2);
  compact(DType::kQUInt16, "quint16", 2);
  compact(DType::kQInt32, "qint32", 4);
  return table;
}();

}  // namespace

std::string_view DTypeName(DType dtype) { return kDescriptions[static_cast<int>(dtype)].name; }

size_t DTypeSize(DType dtype) { return kDescriptions[static_cast<int>(dtype)].size; }

std::optional<DType> DTypeFromNumber(int number) {
  if (number < 0 || number >= kDTypeLimit || kDescriptions[number].size == 0) return std::nullopt;
  return static_cast<DType>(number);
}

std::optional<DType> DTypeFromName(std::string_view name) {
  for (int number = 0; number < kDTypeLimit; ++number) {
    if (kDescriptions[number].name == name) return DTypeFromNumber(number);
  }
  return std::nullopt;
}

std::string DTypeSet::ToString() const {
  std::string names;
  for (int number = 0; number < kDTypeLimit; ++number) {
    const std::optional<DType> dtype = DTypeFromNumber(number);
    if (dtype && contains(*dtype)) absl::StrAppend(&names, names.empty() ? "" : ", ", *dtype);
  }
  return names;
}

}  // namespace partita
