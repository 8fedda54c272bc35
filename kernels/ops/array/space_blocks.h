// The geometry of the ops that cut images into blocks and move each block's pixels to the batch
// axis or to the channels.

#ifndef PARTITA_KERNELS_OPS_ARRAY_SPACE_BLOCKS_H_
#define PARTITA_KERNELS_OPS_ARRAY_SPACE_BLOCKS_H_

#include "kernels/framework/op_context.h"
#include "kernels/framework/strided_view.h"

namespace partita {

// SpaceToBatch and BatchToSpace both go through intermediate images with margins. The first adds
// the margins as padding, and the second crops them.
struct BatchedBlocks {
  Shape with_margins;
  Shape without_margins;
  Shape batched;
  // Both are views of the images with margins. The first has the order of `without_margins`, and
  // the second that of `batched`.
  StridedView interior;
  StridedView in_batch_order;
};

absl::StatusOr<BatchedBlocks> BatchedBlocksOf(const OpContext& op);

// The view of the input that a SpaceToDepth or a DepthToSpace outputs. The output must not be
// empty.
absl::StatusOr<StridedView> DepthBlocksView(const OpContext& op);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_ARRAY_SPACE_BLOCKS_H_
