#include "client/cpp/internal/signature.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace partita::client::internal {
namespace {

std::string Quote(std::string_view text) { return absl::StrCat("\"", absl::CEscape(text), "\""); }

// Different contents give different texts.
struct Describer {
  std::string operator()(std::monostate /*absent*/) const { return "absent"; }
  std::string operator()(const Array& /*array*/) const { return ""; }
  std::string operator()(bool value) const { return value ? "true" : "false"; }
  std::string operator()(int64_t value) const { return absl::StrCat(value); }
  std::string operator()(double value) const { return absl::StrFormat("%#.17g", value); }
  std::string operator()(const std::string& value) const { return Quote(value); }
  std::string operator()(const Nest::Object& object) const {
    return absl::StrFormat("the object at %p", object.pointer.get());
  }
  std::string operator()(Nest::ListTag /*tag*/) const {
    return absl::StrCat("a list of ", nest.items().size());
  }
  std::string operator()(Nest::DictTag /*tag*/) const {
    const auto format = [](std::string* out, const std::string& key) { *out += Quote(key); };
    return absl::StrCat("a dictionary of {", absl::StrJoin(nest.keys(), ", ", format), "}");
  }

  const Nest& nest;
};

}  // namespace

std::string Signature::Entry::Describe() const { return spec ? spec->ToString() : text; }

Signature::Signature(const Nest& nest, const std::string& root) { Visit(nest, root); }

void Signature::Visit(const Nest& nest, const std::string& path) {
  Entry entry{.path = path, .text = std::visit(Describer{nest}, nest.content())};
  if (const auto* array = std::get_if<Array>(&nest.content())) entry.spec = array->spec();
  if (const auto* object = std::get_if<Nest::Object>(&nest.content()))
    entry.object = object->pointer;
  entries_.push_back(std::move(entry));
  for (size_t i = 0; i < nest.items().size(); ++i) {
    const std::string step = nest.keys().empty() ? absl::StrCat(i) : Quote(nest.keys()[i]);
    Visit(nest.items()[i], absl::StrCat(path, "[", step, "]"));
  }
}

void Signature::Add(std::string what, std::string_view value) {
  entries_.push_back({.path = std::move(what), .text = Quote(value)});
}

// A container's text gives its size, so lists that differ in length differ before one ends.
std::string Signature::Difference(const Signature& other, Shapes shapes) const {
  for (size_t i = 0; i < std::min(entries_.size(), other.entries_.size()); ++i) {
    const Entry& ours = entries_[i];
    const Entry& theirs = other.entries_[i];
    bool fits = ours.text == theirs.text;
    if (ours.spec && theirs.spec) {
      fits = shapes == Shapes::kIgnore ? ours.spec->dtype == theirs.spec->dtype
                                       : ours.spec->Covers(*theirs.spec);
    }
    if (!fits)
      return absl::StrCat(ours.path, " was ", ours.Describe(), " and is ", theirs.Describe());
  }
  return "";
}

bool Signature::has_expired() const {
  return std::ranges::any_of(
      entries_, [](const Entry& entry) { return entry.object && entry.object->expired(); });
}

std::vector<TensorSpec> Signature::specs() const {
  std::vector<TensorSpec> specs;
  for (const Entry& entry : entries_) {
    if (entry.spec) specs.push_back(*entry.spec);
  }
  return specs;
}

void Signature::SetSpecs(const std::vector<TensorSpec>& specs) {
  auto next = specs.begin();
  for (Entry& entry : entries_) {
    if (entry.spec) entry.spec = *next++;
  }
}

}  // namespace partita::client::internal
