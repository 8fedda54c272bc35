// The inputs of the ops that update a variable and its slots from a gradient.

#ifndef PARTITA_KERNELS_OPS_STATE_OPTIMIZER_H_
#define PARTITA_KERNELS_OPS_STATE_OPTIMIZER_H_

#include <vector>

#include "kernels/framework/op_context.h"

namespace partita {

// The role of each of an optimizer op's inputs, by index.
struct OptimizerInputs {
  explicit OptimizerInputs(const OpContext& op);

  int indices() const { return gradient + 1; }

  // The first inputs: the variable, and then its slots.
  int num_variables = 0;
  int gradient = 0;
  // Whether the gradient is given only for the rows in `indices`.
  bool is_sparse = false;
  // The hyperparameters, such as the learning rate.
  std::vector<int> scalars;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_STATE_OPTIMIZER_H_
