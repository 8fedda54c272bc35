#ifndef PARTITA_CLIENT_CPP_NEST_H_
#define PARTITA_CLIENT_CPP_NEST_H_

#include <concepts>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <typeindex>
#include <utility>
#include <variant>
#include <vector>

#include "client/cpp/array.h"

namespace partita::client {

// A nested structure of arguments or results, as in tf.nest: arrays and other leaves inside lists
// and dictionaries.
class Nest {
 public:
  // An opaque leaf, which is compared by identity.
  struct Object {
    std::shared_ptr<const void> pointer;
    std::type_index type;
  };
  struct ListTag {};
  struct DictTag {};
  // Either a leaf, or a tag for the kind of container. std::monostate is an absent value.
  using Content = std::variant<std::monostate, Array, bool, int64_t, double, std::string, Object,
                               ListTag, DictTag>;

  Nest() = default;
  Nest(Array array) : content_(std::move(array)) {}  // NOLINT(google-explicit-constructor)
  static Nest Leaf(Content content);
  static Nest List(std::vector<Nest> items);
  static Nest Dict(const std::map<std::string, Nest>& items);

  const Content& content() const { return content_; }
  bool is_absent() const { return content_.index() == 0; }
  const std::vector<Nest>& items() const { return items_; }
  // The keys of a dictionary's items, in order.
  const std::vector<std::string>& keys() const { return keys_; }

  // If an item is missing or is not an array, these three return an array that holds the error.
  Nest operator[](size_t index) const;
  Nest operator[](std::string_view key) const;
  Array array() const;

  // Returns the arrays, depth first.
  std::vector<Array> Flatten() const;
  // Returns the same structure with its arrays replaced by these, which must be as many.
  Nest Pack(std::span<const Array> arrays) const;
  // Returns the first error among its arrays.
  absl::Status status() const;

 private:
  void Collect(std::vector<Array>& arrays) const;
  void Replace(std::span<const Array>& arrays);
  Nest Lacks(std::string_view what) const;

  Content content_;
  std::vector<Nest> items_;
  std::vector<std::string> keys_;
};

// How a C++ type becomes a Nest and back. Specialise it for types of your own.
template <typename T>
struct NestTraits;

template <typename T>
Nest ToNest(const T& value) {
  return NestTraits<T>::To(value);
}
template <typename T>
T FromNest(const Nest& nest) {
  return NestTraits<T>::From(nest);
}

template <>
struct NestTraits<Nest> {
  static Nest To(const Nest& value) { return value; }
  static Nest From(const Nest& nest) { return nest; }
};

template <>
struct NestTraits<Array> {
  static Nest To(const Array& value) { return value; }
  static Array From(const Nest& nest) { return nest.array(); }
};

namespace internal {
template <typename T, typename Stored>
struct LeafTraits {
  static Nest To(const T& value) { return Nest::Leaf(static_cast<Stored>(value)); }
  static T From(const Nest& nest) {
    const auto* stored = std::get_if<Stored>(&nest.content());
    return stored == nullptr ? T() : static_cast<T>(*stored);
  }
};
}  // namespace internal

template <typename T>
  requires std::integral<T> || std::is_enum_v<T>
struct NestTraits<T> : internal::LeafTraits<T, int64_t> {};
template <std::floating_point T>
struct NestTraits<T> : internal::LeafTraits<T, double> {};
template <>
struct NestTraits<bool> : internal::LeafTraits<bool, bool> {};
template <>
struct NestTraits<std::string> : internal::LeafTraits<std::string, std::string> {};

template <typename T>
struct NestTraits<std::shared_ptr<T>> {
  static Nest To(const std::shared_ptr<T>& value) {
    return value == nullptr ? Nest() : Nest::Leaf(Nest::Object{value, typeid(T*)});
  }
  static std::shared_ptr<T> From(const Nest& nest) {
    const auto* object = std::get_if<Nest::Object>(&nest.content());
    if (object == nullptr || object->type != typeid(T*)) return nullptr;
    return std::const_pointer_cast<T>(std::static_pointer_cast<const T>(object->pointer));
  }
};

template <typename T>
struct NestTraits<std::optional<T>> {
  static Nest To(const std::optional<T>& value) { return value ? ToNest(*value) : Nest(); }
  static std::optional<T> From(const Nest& nest) {
    return nest.is_absent() ? std::nullopt : std::optional(FromNest<T>(nest));
  }
};

template <typename T>
struct NestTraits<std::vector<T>> {
  static Nest To(const std::vector<T>& values) {
    std::vector<Nest> items;
    items.reserve(values.size());
    for (const T& value : values) items.push_back(ToNest(value));
    return Nest::List(std::move(items));
  }
  static std::vector<T> From(const Nest& nest) {
    std::vector<T> values;
    for (const Nest& item : nest.items()) values.push_back(FromNest<T>(item));
    return values;
  }
};

template <typename T>
struct NestTraits<std::map<std::string, T>> {
  static Nest To(const std::map<std::string, T>& values) {
    std::map<std::string, Nest> items;
    for (const auto& [key, value] : values) items[key] = ToNest(value);
    return Nest::Dict(items);
  }
  static std::map<std::string, T> From(const Nest& nest) {
    std::map<std::string, T> values;
    for (const std::string& key : nest.keys()) values.emplace(key, FromNest<T>(nest[key]));
    return values;
  }
};

template <typename... Types>
struct NestTraits<std::tuple<Types...>> {
  static Nest To(const std::tuple<Types...>& values) {
    return std::apply([](const Types&... each) { return Nest::List({ToNest(each)...}); }, values);
  }
  static std::tuple<Types...> From(const Nest& nest) {
    return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      return std::tuple<Types...>(FromNest<Types>(nest[kIndex])...);
    }(std::index_sequence_for<Types...>());
  }
};

namespace internal {
// Calls the function and converts its result. A void result becomes an absent value.
template <typename Body, typename... Args>
Nest CallForNest(Body& body, Args&&... args) {
  if constexpr (std::is_void_v<std::invoke_result_t<Body&, Args...>>) {
    body(std::forward<Args>(args)...);
    return {};
  } else {
    return ToNest(body(std::forward<Args>(args)...));
  }
}

// Calls the function with the items of a list as its arguments.
template <typename... Args, typename Body>
Nest Apply(Body& body, const Nest& args) {
  return std::apply([&](const Args&... each) { return CallForNest(body, each...); },
                    FromNest<std::tuple<Args...>>(args));
}

// Converts a Nest back to `Result`, or to a status if `Result` is void.
template <typename Result>
auto Unwrap(const Nest& nest) {
  if constexpr (std::is_void_v<Result>) {
    return nest.status();
  } else {
    return FromNest<Result>(nest);
  }
}
}  // namespace internal

}  // namespace partita::client

#endif  // PARTITA_CLIENT_CPP_NEST_H_
