#include "client/cpp/nest.h"

#include <algorithm>

#include "tensor/errors.h"

namespace partita::client {

Nest Nest::Leaf(Content content) {
  Nest nest;
  nest.content_ = std::move(content);
  return nest;
}

Nest Nest::List(std::vector<Nest> items) {
  Nest nest = Leaf(ListTag());
  nest.items_ = std::move(items);
  return nest;
}

Nest Nest::Dict(const std::map<std::string, Nest>& items) {
  Nest nest = Leaf(DictTag());
  for (const auto& [key, item] : items) {
    nest.keys_.push_back(key);
    nest.items_.push_back(item);
  }
  return nest;
}

// An error stands for a whole structure, and so for each of its parts.
Nest Nest::Lacks(std::string_view what) const {
  const auto* array = std::get_if<Array>(&content_);
  if (array != nullptr && !array->ok()) return *this;
  return Array::Error(InvalidArgument("the structure has no ", what));
}

Nest Nest::operator[](size_t index) const {
  return index < items_.size() ? items_[index] : Lacks(absl::StrCat("item ", index));
}

Nest Nest::operator[](std::string_view key) const {
  const auto found = std::ranges::find(keys_, key);
  return found == keys_.end() ? Lacks(absl::StrCat("key '", key, "'"))
                              : items_[found - keys_.begin()];
}

Array Nest::array() const {
  const auto* array = std::get_if<Array>(&content_);
  return array != nullptr ? *array : Array::Error(InvalidArgument("the value is not an array"));
}

void Nest::Collect(std::vector<Array>& arrays) const {
  if (const auto* array = std::get_if<Array>(&content_)) arrays.push_back(*array);
  for (const Nest& item : items_) item.Collect(arrays);
}

std::vector<Array> Nest::Flatten() const {
  std::vector<Array> arrays;
  Collect(arrays);
  return arrays;
}

void Nest::Replace(std::span<const Array>& arrays) {
  if (std::holds_alternative<Array>(content_)) {
    content_ = arrays.front();
    arrays = arrays.subspan(1);
  }
  for (Nest& item : items_) item.Replace(arrays);
}

Nest Nest::Pack(std::span<const Array> arrays) const {
  if (const size_t count = Flatten().size(); count != arrays.size())
    return Array::Error(
        InvalidArgument("the structure holds ", count, " arrays, not ", arrays.size()));
  Nest packed = *this;
  packed.Replace(arrays);
  return packed;
}

absl::Status Nest::status() const {
  for (const Array& array : Flatten()) RETURN_IF_ERROR(array.status());
  return absl::OkStatus();
}

}  // namespace partita::client
