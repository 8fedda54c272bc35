#ifndef PARTITA_KERNELS_FRAMEWORK_OP_REGISTRY_H_
#define PARTITA_KERNELS_FRAMEWORK_OP_REGISTRY_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "kernels/framework/op_def.h"

namespace partita {

// A table of op definitions by name. The files of kernels/ops fill it at start-up, after which it
// is immutable. kernels/ops/all_ops.h gives access to the instances.
class OpRegistry {
 public:
  using Table = std::map<std::string, OpDef, std::less<>>;

  const OpDef* Find(std::string_view name) const;
  // Like Find, but aborts if there is no such op.
  const OpDef& Get(std::string_view name) const;
  const Table& ops() const { return ops_; }

  // Declares an op. Its names and defaults must be TensorFlow's, since graphs refer to them. A
  // mistake in the text aborts at start-up. For example, ConcatV2 has:
  //
  //   signature  "values: N * T, axis: host Tidx -> output: T"
  //   attrs      "N: int >= 2; T: type; Tidx: index = int32"
  //
  // The type of an argument is a dtype, the name of a dtype attribute, or `count * type` for a
  // list. It may be preceded by `ref` or `host`; see ArgDef.
  //
  // An attribute is `name: kind`, and may go on with `>= minimum` and `= default`. The kind is int,
  // float, bool, string, type, shape, tensor or func, a list of one such as `list(int)`, a choice
  // of strings ('SAME'|'VALID'), or a choice of dtypes (floating|int32). In such a choice,
  // floating, complex, index, signed, unsigned, integer, real, number and plain stand for the
  // groups in tensor/dtype.h. `list(choice)` is a list of such dtypes. A default of `?` is a shape
  // of unknown rank.
  //
  // Dtypes are spelt as in docs/ops.md, so TensorFlow's DT_FLOAT is float32 and DT_HALF is float16.
  //
  // `traits` is a union of OpTrait values.
  OpDef& Add(std::string_view name, std::string_view signature, std::string_view attrs,
             ShapeRule shape_rule, uint32_t traits = 0);

  // Adds traits, and optionally a role, to ops that have already been declared.
  void Mark(std::initializer_list<std::string_view> names, uint32_t traits, OpRole role = {});

 private:
  Table ops_;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_OP_REGISTRY_H_
