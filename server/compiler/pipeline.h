// From a linked module to plans.

#ifndef PARTITA_SERVER_COMPILER_PIPELINE_H_
#define PARTITA_SERVER_COMPILER_PIPELINE_H_

#include "server/compiler/analysis/known_variables.h"
#include "server/compiler/plan.h"

namespace partita {

// A function ready for arguments of any shapes.
struct Compiled {
  const Graph& entry() const { return module.functions[0]; }

  // After the passes. Specialising starts from here.
  Module module;
  Program program;
  Footprint footprint;
};

absl::StatusOr<Compiled> Compile(const Module& module, const Target& target);

// Another program for arguments of any shapes, whose products run on a GPU.
absl::StatusOr<Program> PlanLargeCalls(const Compiled& generic, const Target& target);

// The program for calls whose arguments and variables have these shapes. See Place for `is_large`.
absl::StatusOr<Program> Specialize(const Compiled& generic, const std::vector<Shape>& arg_shapes,
                                   const VariableAssumptions& variables, const Target& target,
                                   bool is_large);

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_PIPELINE_H_
