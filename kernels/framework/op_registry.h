#ifndef PARTITA_KERNELS_FRAMEWORK_OP_REGISTRY_H_
#define PARTITA_KERNELS_FRAMEWORK_OP_REGISTRY_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "kernels/framework/op_def.h"

namespace partita {

// Op definitions by name. kernels/ops/all_ops.h has the registries, which are immutable once built.
class OpRegistry {
 public:
  using Table = std::map<std::string, OpDef, std::less<>>;

  const OpDef* Find(std::string_view name) const;
  // For an op that is known to exist.
  const OpDef& Get(std::string_view name) const;
  const Table& ops() const { return ops_; }

  // Adds one row. Names and defaults must be TensorFlow's, since graphs refer
  // to them.
  //
  //   signature  "values: N * T, axis: host Tidx -> output: T"
  //   attrs      "N: int >= 2; T: type; Tidx: index = int32"
  //
  // An argument's type is a dtype, an attribute or `count * type`, after `ref`
  // or `host` (see ArgDef). An attribute's kind is one of AttrKindName's, a
  // choice of strings ('SAME'|'VALID'), or a choice of dtypes (floating|int32)
  // in which floating, complex, index, signed, unsigned, integer, real, number
  // and plain name groups. `list(choice)` is a list of such dtypes. A default
  // of `?` is a shape of unknown rank.
  OpDef& Add(std::string_view name, std::string_view signature, std::string_view attrs,
             ShapeRule shape_rule, uint32_t traits = 0);

  // Gives more traits, or a role, to rows that have been added.
  void Mark(std::initializer_list<std::string_view> names, uint32_t traits, OpRole role = {});

 private:
  Table ops_;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_OP_REGISTRY_H_
