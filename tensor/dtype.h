#ifndef PARTITA_TENSOR_DTYPE_H_
#define PARTITA_TENSOR_DTYPE_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace partita {

// Element types. The numbers are those of TensorFlow's DataType.
enum class DType : uint8_t {
  kInvalid = 0,
  kFloat32 = 1,
  kFloat64 = 2,
  kInt32 = 3,
  kUInt8 = 4,
  kInt16 = 5,
  kInt8 = 6,
  kString = 7,
  kComplex64 = 8,
  kInt64 = 9,
  kBool = 10,
  kQInt8 = 11,
  kQUInt8 = 12,
  kQInt32 = 13,
  kBFloat16 = 14,
  kQInt16 = 15,
  kQUInt16 = 16,
  kUInt16 = 17,
  kComplex128 = 18,
  kFloat16 = 19,
  kResource = 20,
  kVariant = 21,
  kUInt32 = 22,
  kUInt64 = 23,
  kFloat8E5M2 = 24,
  kFloat8E4M3 = 25,
  // These two are not packed: each element takes a byte.
  kInt4 = 29,
  kUInt4 = 30,
};

inline constexpr int kDTypeLimit = 31;

// Names are spelled as in NumPy, such as "float32".
std::string_view DTypeName(DType dtype);
std::optional<DType> DTypeFromName(std::string_view name);
std::optional<DType> DTypeFromNumber(int number);

// Bytes that one element takes in a tensor.
size_t DTypeSize(DType dtype);

template <typename Sink>
void AbslStringify(Sink& sink, DType dtype) {
  sink.Append(DTypeName(dtype));
}

// A set of dtypes as a bit mask, for saying which ones an op or a kernel accepts.
class DTypeSet {
 public:
  constexpr DTypeSet() = default;
  constexpr DTypeSet(std::initializer_list<DType> dtypes) {
    for (const DType dtype : dtypes) bits_ |= Bit(dtype);
  }

  constexpr bool contains(DType dtype) const { return (bits_ & Bit(dtype)) != 0; }
  constexpr DTypeSet operator|(DTypeSet other) const {
    other.bits_ |= bits_;
    return other;
  }

  // The names, separated by commas.
  std::string ToString() const;

 private:
  static constexpr uint32_t Bit(DType dtype) { return 1U << static_cast<int>(dtype); }

  uint32_t bits_ = 0;
};

inline constexpr DTypeSet kHalfTypes = {DType::kFloat16, DType::kBFloat16};
inline constexpr DTypeSet kFloatTypes = kHalfTypes | DTypeSet{DType::kFloat32, DType::kFloat64};
inline constexpr DTypeSet kComplexTypes = {DType::kComplex64, DType::kComplex128};
inline constexpr DTypeSet kIndexTypes = {DType::kInt32, DType::kInt64};
inline constexpr DTypeSet kSignedTypes = kIndexTypes | DTypeSet{DType::kInt8, DType::kInt16};
inline constexpr DTypeSet kUnsignedTypes = {DType::kUInt8, DType::kUInt16, DType::kUInt32,
                                            DType::kUInt64};
inline constexpr DTypeSet kIntegerTypes = kSignedTypes | kUnsignedTypes;
inline constexpr DTypeSet kRealTypes = kFloatTypes | kIntegerTypes;
inline constexpr DTypeSet kNumberTypes = kRealTypes | kComplexTypes;
inline constexpr DTypeSet kPlainTypes = kNumberTypes | DTypeSet{DType::kBool};
inline constexpr DTypeSet kFloat8Types = {DType::kFloat8E5M2, DType::kFloat8E4M3};
// The compact dtypes can be stored, moved and converted, but have no arithmetic, and Dispatch has
// no C++ type for them.
inline constexpr DTypeSet kCompactTypes =
    kFloat8Types | DTypeSet{DType::kInt4,   DType::kUInt4,   DType::kQInt8, DType::kQUInt8,
                            DType::kQInt16, DType::kQUInt16, DType::kQInt32};
inline constexpr DTypeSet kAllTypes =
    kPlainTypes | kCompactTypes | DTypeSet{DType::kString, DType::kResource, DType::kVariant};

// Whether the elements may be copied as bytes.
constexpr bool IsPlain(DType dtype) { return (kPlainTypes | kCompactTypes).contains(dtype); }

// Returns the dtype of the real and imaginary parts of a complex dtype, or else the dtype itself.
constexpr DType PartDType(DType dtype) {
  if (dtype == DType::kComplex64) return DType::kFloat32;
  return dtype == DType::kComplex128 ? DType::kFloat64 : dtype;
}

}  // namespace partita

#endif  // PARTITA_TENSOR_DTYPE_H_
