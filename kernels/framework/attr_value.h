// The value of an attribute. Kernels need only attrs.h, which is quicker to compile.

#ifndef PARTITA_KERNELS_FRAMEWORK_ATTR_VALUE_H_
#define PARTITA_KERNELS_FRAMEWORK_ATTR_VALUE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "kernels/framework/attrs.h"

namespace partita {

// A function's name, and values for its own attributes.
struct FunctionRef {
  std::string name;
  Attrs attrs;
};

// Refers to an attribute of the enclosing function, whose value is not known until it is called.
struct AttrPlaceholder {
  std::string name;
};

// The kinds of attribute, in the same order as the alternatives of AttrValue::Storage.
enum class AttrKind : uint8_t {
  kInt,
  kFloat,
  kBool,
  kString,
  kType,
  kShape,
  kTensor,
  kFunction,
  kInts,
  kFloats,
  kBools,
  kStrings,
  kTypes,
  kShapes,
  kTensors,
  kFunctions,
  kPlaceholder,
};

// TensorFlow's spelling, such as "list(int)".
std::string_view AttrKindName(AttrKind kind);

// One attribute's value, like TensorFlow's AttrValue message.
class AttrValue {
 public:
  using Storage =
      std::variant<int64_t, float, bool, std::string, DType, PartialShape, Tensor, FunctionRef,
                   std::vector<int64_t>, std::vector<float>, std::vector<bool>,
                   std::vector<std::string>, std::vector<DType>, std::vector<PartialShape>,
                   std::vector<Tensor>, std::vector<FunctionRef>, AttrPlaceholder>;

  template <typename T>
    requires std::is_constructible_v<Storage, T>
  AttrValue(T value) : storage_(std::move(value)) {}  // NOLINT(google-explicit-constructor)

  AttrValue(AttrValue&& other) noexcept;
  AttrValue& operator=(AttrValue&& other) noexcept;
  ~AttrValue();

  static AttrValue EmptyList(AttrKind kind);

  AttrKind kind() const { return static_cast<AttrKind>(storage_.index()); }
  // The length of a list, or -1 if the value is not a list.
  int64_t list_size() const;

  template <typename T>
  const T* As() const {
    return std::get_if<T>(&storage_);
  }
  const Storage& storage() const { return storage_; }

  std::string ToString() const;

 private:
  Storage storage_;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_ATTR_VALUE_H_
