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

// All of a structure but its arrays' elements. It keeps no object alive.
class Signature {
 public:
  explicit Signature(const Nest& nest, const std::string& root = "value");

  // For something else that a trace depends on.
  void Add(std::string what, std::string_view value);

  // Empty if this one covers `other`. Otherwise, the first thing that differs.
  std::string Difference(const Signature& other, Shapes shapes) const;
  // Whether one of its objects is gone, so that it can cover nothing again.
  bool has_expired() const;

  std::vector<TensorSpec> specs() const;
  // There must be one for each array.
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
