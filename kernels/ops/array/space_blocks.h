// Ops that cut images into blocks, and move a block's pixels to the batch or the channels.

#ifndef PARTITA_KERNELS_OPS_ARRAY_SPACE_BLOCKS_H_
#define PARTITA_KERNELS_OPS_ARRAY_SPACE_BLOCKS_H_

#include "kernels/framework/op_context.h"
#include "kernels/framework/strided_view.h"

namespace partita {

// SpaceToBatch and BatchToSpace both go through images with margins, which
// the first adds and the second crops.
struct BatchedBlocks {
  Shape with_margins;
  Shape without_margins;
  Shape batched;
  // Two views of the images with margins, in the order of the other two shapes.
  StridedView interior;
  StridedView in_batch_order;
};

absl::StatusOr<BatchedBlocks> BatchedBlocksOf(const OpContext& op);

// For a SpaceToDepth or DepthToSpace whose output is not empty: the input in its order.
absl::StatusOr<StridedView> DepthBlocksView(const OpContext& op);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_ARRAY_SPACE_BLOCKS_H_
