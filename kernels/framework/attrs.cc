#include "kernels/framework/attrs.h"

#include <algorithm>
#include <array>

#include "absl/log/absl_check.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "kernels/framework/attr_value.h"
#include "tensor/summary.h"

namespace partita {
namespace {

template <typename T>
constexpr bool kIsList = false;
template <typename T>
constexpr bool kIsList<std::vector<T>> = true;

template <typename T>
std::string Print(const T& value) {
  if constexpr (kIsList<T>) {
    std::string text;
    for (const typename T::value_type& item : value)
      absl::StrAppend(&text, text.empty() ? "" : ", ", Print(item));
    return absl::StrCat("[", text, "]");
  } else if constexpr (std::is_same_v<T, bool>) {
    return value ? "true" : "false";
  } else if constexpr (std::is_same_v<T, float>) {
    return ElementToString(Tensor::Scalar(value), 0);
  } else if constexpr (std::is_same_v<T, std::string>) {
    return absl::StrCat("'", absl::CHexEscape(value), "'");
  } else if constexpr (std::is_same_v<T, Tensor>) {
    return absl::StrCat(value.dtype(), value.shape(), " ", Summarize(value, 8));
  } else if constexpr (std::is_same_v<T, FunctionRef>) {
    return absl::StrCat(Print(value.name), "(", value.attrs.ToString(), ")");
  } else if constexpr (std::is_same_v<T, AttrPlaceholder>) {
    return absl::StrCat("$", value.name);
  } else {
    return absl::StrCat(value);
  }
}

}  // namespace

std::string_view AttrKindName(AttrKind kind) {
  static constexpr std::array<std::string_view, std::variant_size_v<AttrValue::Storage>> kNames = {
      "int",        "float",       "bool",         "string",      "type",       "shape",
      "tensor",     "func",        "list(int)",    "list(float)", "list(bool)", "list(string)",
      "list(type)", "list(shape)", "list(tensor)", "list(func)",  "placeholder"};
  return kNames[static_cast<int>(kind)];
}

AttrValue::AttrValue(AttrValue&&) noexcept = default;
AttrValue& AttrValue::operator=(AttrValue&&) noexcept = default;
AttrValue::~AttrValue() = default;

AttrValue AttrValue::EmptyList(AttrKind kind) {
  switch (kind) {
    case AttrKind::kFloats:
      return std::vector<float>();
    case AttrKind::kBools:
      return std::vector<bool>();
    case AttrKind::kStrings:
      return std::vector<std::string>();
    case AttrKind::kTypes:
      return std::vector<DType>();
    case AttrKind::kShapes:
      return std::vector<PartialShape>();
    case AttrKind::kTensors:
      return std::vector<Tensor>();
    case AttrKind::kFunctions:
      return std::vector<FunctionRef>();
    default:
      return std::vector<int64_t>();
  }
}

int64_t AttrValue::list_size() const {
  const auto size = []<typename T>(const T& value) -> int64_t {
    if constexpr (kIsList<T>) return std::ssize(value);
    return -1;
  };
  return std::visit(size, storage_);
}

std::string AttrValue::ToString() const {
  return std::visit([](const auto& value) { return Print(value); }, storage_);
}

const AttrValue* Attrs::Find(std::string_view name) const {
  const auto entry = std::ranges::lower_bound(entries_, name, {}, &Entry::name);
  return entry != entries_.end() && entry->name == name ? entry->value.get() : nullptr;
}

void Attrs::Set(std::string_view name, AttrValue value) {
  Set(name, std::make_shared<const AttrValue>(std::move(value)));
}

void Attrs::Set(std::string_view name, std::shared_ptr<const AttrValue> value) {
  const auto entry = std::ranges::lower_bound(entries_, name, {}, &Entry::name);
  if (entry != entries_.end() && entry->name == name) {
    entry->value = std::move(value);
  } else {
    entries_.insert(entry, {.name = std::string(name), .value = std::move(value)});
  }
}

template <typename T>
const T& Attrs::Get(std::string_view name) const {
  const AttrValue* value = Find(name);
  ABSL_CHECK(value != nullptr && value->As<T>() != nullptr)
      << "the op does not declare attribute " << name << " so";
  return *value->As<T>();
}

int64_t Attrs::Int(std::string_view name) const { return Get<int64_t>(name); }
float Attrs::Float(std::string_view name) const { return Get<float>(name); }
bool Attrs::Bool(std::string_view name) const { return Get<bool>(name); }
const std::string& Attrs::String(std::string_view name) const { return Get<std::string>(name); }
DType Attrs::Type(std::string_view name) const { return Get<DType>(name); }
const PartialShape& Attrs::ShapeAttr(std::string_view name) const {
  return Get<PartialShape>(name);
}
const Tensor& Attrs::TensorAttr(std::string_view name) const { return Get<Tensor>(name); }
const std::vector<int64_t>& Attrs::Ints(std::string_view name) const {
  return Get<std::vector<int64_t>>(name);
}
const std::vector<float>& Attrs::Floats(std::string_view name) const {
  return Get<std::vector<float>>(name);
}
const std::vector<std::string>& Attrs::Strings(std::string_view name) const {
  return Get<std::vector<std::string>>(name);
}
const std::vector<DType>& Attrs::Types(std::string_view name) const {
  return Get<std::vector<DType>>(name);
}
const std::vector<PartialShape>& Attrs::Shapes(std::string_view name) const {
  return Get<std::vector<PartialShape>>(name);
}

std::string Attrs::ToString() const {
  std::string text;
  for (const Entry& entry : entries_) {
    absl::StrAppend(&text, text.empty() ? "" : ", ", entry.name, "=", entry.value->ToString());
  }
  return text;
}

}  // namespace partita
