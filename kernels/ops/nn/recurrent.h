// The geometry of the fused LSTM and GRU ops.

#ifndef PARTITA_KERNELS_OPS_NN_RECURRENT_H_
#define PARTITA_KERNELS_OPS_NN_RECURRENT_H_

#include <cstdint>

#include "kernels/framework/op_context.h"

namespace partita {

// A weight matrix has a row for each feature of `x`, followed by one for each hidden unit. It has a
// column for each unit of each of its gates.
struct RecurrentGeometry {
  int64_t state_size() const { return batch * units; }

  // The number of the input `x`. It is 1 for the ops on sequences, which take `seq_len_max` first.
  int x_input = 0;
  // The number of time steps to compute. The results for later steps are zero.
  int64_t steps = 1;
  int64_t batch = 0;
  int64_t features = 0;
  int64_t units = 0;
};

absl::StatusOr<RecurrentGeometry> RecurrentGeometryOf(const OpContext& op);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_NN_RECURRENT_H_
