#ifndef PARTITA_KERNELS_FRAMEWORK_ATTRS_H_
#define PARTITA_KERNELS_FRAMEWORK_ATTRS_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensor/tensor.h"

namespace partita {

class AttrValue;
struct FunctionRef;

// A node's attributes, sorted by name. Copies share the values.
class Attrs {
 public:
  struct Entry {
    std::string name;
    std::shared_ptr<const AttrValue> value;
  };

  const AttrValue* Find(std::string_view name) const;
  bool Has(std::string_view name) const { return Find(name) != nullptr; }
  void Set(std::string_view name, AttrValue value);
  void Set(std::string_view name, std::shared_ptr<const AttrValue> value);
  const std::vector<Entry>& entries() const { return entries_; }

  // These abort unless the attribute exists and has that kind. Shape rules and kernels may use them
  // for any attribute that their op declares, since OpDef::CompleteAttrs has checked those.
  int64_t Int(std::string_view name) const;
  float Float(std::string_view name) const;
  bool Bool(std::string_view name) const;
  const std::string& String(std::string_view name) const;
  DType Type(std::string_view name) const;
  const PartialShape& ShapeAttr(std::string_view name) const;
  const Tensor& TensorAttr(std::string_view name) const;
  const std::vector<int64_t>& Ints(std::string_view name) const;
  const std::vector<float>& Floats(std::string_view name) const;
  const std::vector<std::string>& Strings(std::string_view name) const;
  const std::vector<DType>& Types(std::string_view name) const;
  const std::vector<PartialShape>& Shapes(std::string_view name) const;

  // If two Attrs give the same text they are equal, except that tensors are abbreviated.
  std::string ToString() const;

 private:
  template <typename T>
  const T& Get(std::string_view name) const;

  std::vector<Entry> entries_;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_ATTRS_H_
