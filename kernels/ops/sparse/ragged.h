#ifndef PARTITA_KERNELS_OPS_SPARSE_RAGGED_H_
#define PARTITA_KERNELS_OPS_SPARSE_RAGGED_H_

#include <memory>
#include <vector>

#include "kernels/ops/control/tensor_list.h"

namespace partita {

// A ragged tensor in a variant element. Its only item is the flat values, so gradients add and zero
// those and leave the row splits unchanged.
class RaggedValue final : public CompositeVariant {
 public:
  std::shared_ptr<CompositeVariant> Copy() const override {
    return std::make_shared<RaggedValue>(*this);
  }

  // The row splits of each ragged axis, outermost first.
  std::vector<Tensor> splits;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_SPARSE_RAGGED_H_
