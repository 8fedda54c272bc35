// From a linked module to plans.

#ifndef PARTITA_SERVER_COMPILER_PIPELINE_H_
#define PARTITA_SERVER_COMPILER_PIPELINE_H_

#include "server/compiler/plan.h"

namespace partita {

// A function ready for arguments of any shapes.
struct Compiled {
  // After the passes. Specialising starts from here.
  Graph entry;
  Program program;
  Footprint footprint;
  // The handles, each a constant or an argument, of the variables that the entry reads.
  std::vector<Value> variables_read;
};

absl::StatusOr<Compiled> Compile(const Module& module, const Target& target);

// The program for calls whose arguments and variables have these shapes.
absl::StatusOr<Program> Specialize(const Compiled& generic, std::vector<Shape> arg_shapes,
                                   VariableShapes variables, const Target& target);

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_PIPELINE_H_
