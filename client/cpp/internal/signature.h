#ifndef PARTITA_CLIENT_CPP_INTERNAL_SIGNATURE_H_
#define PARTITA_CLIENT_CPP_INTERNAL_SIGNATURE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/cpp/nest.h"

namespace partita::client::internal {

enum class Shapes : uint8_t { kCompare, kIgnore };

// The key of the trace cache: all of a Nest except the elements of its arrays. It keeps no object
// alive.
class Signature {
 public:
  explicit Signature(const Nest& nest, const std::string& root = "value");

  // Adds something else that a trace depends on, such as the device.
  void Add(std::string what, std::string_view value);

  // Returns an empty string if this signature covers `other`, and otherwise the first difference.
  std::string Difference(const Signature& other, Shapes shapes) const;
  // Whether one of its objects is gone, so that it can cover nothing again.
  bool has_expired() const;

  std::vector<TensorSpec> specs() const;
  // `specs` must have one item for each array.
  void SetSpecs(const std::vector<TensorSpec>& specs);

 private:
  struct Entry {
    std::string Describe() const;

    std::string path;
    std::string text;
    std::optional<TensorSpec> spec;
    std::optional<std::weak_ptr<const void>> object;
  };

  void Visit(const Nest& nest, const std::string& path);

  std::vector<Entry> entries_;
};

}  // namespace partita::client::internal

#endif  // PARTITA_CLIENT_CPP_INTERNAL_SIGNATURE_H_
