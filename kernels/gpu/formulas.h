// What each elementwise op computes, as a CUDA C++ expression.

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
  // The dtypes that the op's last input may have.
  DTypeSet dtypes;
  // An expression in which $0, $1 and $2 are the operands, $3 is the C++ type of the last, and $4
  // is the op's LoopParameter.
  std::string_view text;
};

std::span<const Formula> Formulas();

// The expression for an op that has one, with $3 and $4 filled in.
std::string FormulaOf(const Operation& operation);

// `formula` with these names in the places of $0, $1 and $2.
std::string WithOperands(std::string_view formula, std::vector<std::string> names);

}  // namespace partita::gpu

#endif  // PARTITA_KERNELS_GPU_FORMULAS_H_
