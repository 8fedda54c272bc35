// What each elementwise op computes, as source.

#ifndef PARTITA_KERNELS_GPU_FORMULAS_H_
#define PARTITA_KERNELS_GPU_FORMULAS_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/framework/op_context.h"

namespace partita::gpu {

struct Formula {
  std::vector<std::string_view> ops;
  // Of the last input.
  DTypeSet dtypes;
  // An expression in the operands $0, $1 and $2, the last one's type $3, and the op's parameter $4.
  std::string_view text;
};

std::span<const Formula> Formulas();

// The expression for an op that has one, with only its operands left open.
std::string FormulaOf(const Operation& operation);

// `formula` with these names in the places of $0, $1 and $2.
std::string WithOperands(std::string_view formula, std::vector<std::string> names);

}  // namespace partita::gpu

#endif  // PARTITA_KERNELS_GPU_FORMULAS_H_
