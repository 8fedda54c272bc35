#include "kernels/framework/op_def.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "kernels/framework/attr_value.h"
#include "tensor/errors.h"

namespace partita {
namespace {

// This limit stops a mistaken count in an attribute from allocating gigabytes of ports.
constexpr int64_t kMaxTensorsPerArg = 1 << 20;

absl::Status CheckAllowed(const AttrDef& def, const AttrValue& value) {
  std::span<const DType> dtypes;
  if (const auto* one = value.As<DType>()) dtypes = {one, 1};
  if (const auto* list = value.As<std::vector<DType>>()) dtypes = *list;
  for (const DType dtype : dtypes) {
    if (!def.allowed_types.contains(dtype)) {
      return InvalidArgument("attribute '", def.name, "' is ", dtype, ", but must be one of ",
                             def.allowed_types.ToString());
    }
  }
  const auto* text = value.As<std::string>();
  if (text != nullptr && !def.allowed_strings.empty() &&
      std::ranges::count(def.allowed_strings, *text) == 0) {
    return InvalidArgument("attribute '", def.name, "' is ", value.ToString(),
                           ", but must be one of ", absl::StrJoin(def.allowed_strings, ", "));
  }
  const auto* number = value.As<int64_t>();
  if (def.minimum && (number != nullptr ? *number : value.list_size()) < *def.minimum) {
    return InvalidArgument("attribute '", def.name, "' is ", value.ToString(), ", but ",
                           number != nullptr ? "it" : "its length", " must be at least ",
                           *def.minimum);
  }
  return absl::OkStatus();
}

template <typename T>
absl::StatusOr<const T*> ArgAttr(const ArgDef& arg, const std::string& name, const Attrs& attrs) {
  const AttrValue* value = attrs.Find(name);
  if (value == nullptr || value->As<T>() == nullptr) {
    return InvalidArgument("argument '", arg.name, "' needs attribute '", name,
                           "', which is missing or of the wrong kind");
  }
  return value->As<T>();
}

}  // namespace

absl::StatusOr<Attrs> OpDef::CompleteAttrs(const Attrs& given) const {
  Attrs complete;
  for (const AttrDef& def : attrs) {
    const auto entry = std::ranges::find(given.entries(), def.name, &Attrs::Entry::name);
    std::shared_ptr<const AttrValue> value =
        entry != given.entries().end() ? entry->value : def.default_value;
    if (value == nullptr) return InvalidArgument("attribute '", def.name, "' is missing");
    // An empty list does not say on the wire what it is a list of.
    if (value->list_size() == 0 && value->kind() != def.kind) {
      value = std::make_shared<const AttrValue>(AttrValue::EmptyList(def.kind));
    }
    if (value->kind() != def.kind) {
      return InvalidArgument("attribute '", def.name, "' must be of kind ", AttrKindName(def.kind),
                             ", not ", AttrKindName(value->kind()));
    }
    RETURN_IF_ERROR(CheckAllowed(def, *value));
    complete.Set(def.name, std::move(value));
  }
  return complete;
}

absl::StatusOr<std::vector<Port>> ExpandArgs(std::span<const ArgDef> args, const Attrs& attrs) {
  std::vector<Port> ports;
  for (const ArgDef& arg : args) {
    if (!arg.type_list_attr.empty()) {
      ASSIGN_OR_RETURN(const auto* dtypes,
                       ArgAttr<std::vector<DType>>(arg, arg.type_list_attr, attrs));
      for (const DType dtype : *dtypes) ports.push_back({.arg = &arg, .dtype = dtype});
      continue;
    }
    const DType* dtype = &arg.type;
    if (!arg.type_attr.empty()) {
      ASSIGN_OR_RETURN(dtype, ArgAttr<DType>(arg, arg.type_attr, attrs));
    }
    int64_t count = 1;
    if (!arg.number_attr.empty()) {
      ASSIGN_OR_RETURN(const int64_t* number, ArgAttr<int64_t>(arg, arg.number_attr, attrs));
      count = *number;
    }
    if (count < 0 || count > kMaxTensorsPerArg) {
      return InvalidArgument("attribute '", arg.number_attr, "' is ", count,
                             ", but must be from 0 to ", kMaxTensorsPerArg);
    }
    ports.insert(ports.end(), count, {.arg = &arg, .dtype = *dtype});
  }
  return ports;
}

}  // namespace partita
