// The compiler's entry points, which run the passes and turn a linked module into plans. Compile
// runs once for a function, and gives a generic program for any shapes. Specialize runs for each
// set of shapes that recurs (see PlanCache), and does nearly all of the optimisation.

#ifndef PARTITA_SERVER_COMPILER_PIPELINE_H_
#define PARTITA_SERVER_COMPILER_PIPELINE_H_

#include "server/compiler/analysis/known_variables.h"
#include "server/compiler/plan.h"

namespace partita {

// A function that is compiled for arguments of any shapes.
struct CompiledFunction {
  const Graph& entry() const { return module.functions[0]; }

  // The module after the generic passes. Specialize starts from here.
  Module module;
  Program program;
  AccessSet access_set;
};

absl::StatusOr<CompiledFunction> Compile(const Module& module, const Target& target);

// Returns a second generic program, in which GEMMs of unknown size run on a GPU.
absl::StatusOr<Program> PlanLargeCalls(const CompiledFunction& generic, const Target& target);

// Returns the optimised program for calls whose arguments and variables have these shapes. See
// Place for `is_large`.
absl::StatusOr<Program> Specialize(const CompiledFunction& generic,
                                   const std::vector<Shape>& arg_shapes,
                                   const VariableAssumptions& variables, const Target& target,
                                   bool is_large);

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_PIPELINE_H_
