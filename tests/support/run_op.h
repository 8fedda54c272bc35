// Runs one op on the CPU, with no graph around it.

#ifndef PARTITA_TESTS_SUPPORT_RUN_OP_H_
#define PARTITA_TESTS_SUPPORT_RUN_OP_H_

#include <string_view>
#include <vector>

#include "kernels/framework/attr_value.h"
#include "kernels/framework/kernel.h"

namespace partita::testing {

// Claims three threads and runs their tasks one by one, last first, so that a
// kernel's way of splitting work is tested on any machine.
ParallelRunner& SplittingRunner();

// Dtype attributes and counts that `attrs` leaves out come from the inputs.
absl::StatusOr<std::vector<Tensor>> RunOp(std::string_view op, const std::vector<Tensor>& inputs,
                                          Attrs attrs = {},
                                          ParallelRunner& runner = SplittingRunner());

// MakeAttrs("axis", int64_t{1}, "keep_dims", true)
inline Attrs MakeAttrs() { return {}; }
template <typename... Rest>
Attrs MakeAttrs(std::string_view name, AttrValue value, Rest... rest) {
  Attrs attrs = MakeAttrs(std::move(rest)...);
  attrs.Set(name, std::move(value));
  return attrs;
}

}  // namespace partita::testing

#endif  // PARTITA_TESTS_SUPPORT_RUN_OP_H_
