// SpaceToBatch, BatchToSpace, their ND forms, SpaceToDepth and DepthToSpace.

#include "kernels/ops/array/space_blocks.h"

#include <algorithm>
#include <array>

#include "kernels/framework/op_registry.h"
#include "kernels/framework/window.h"

namespace partita {
namespace {

bool IsFromSpace(const OpContext& op) { return op.name().starts_with("Space"); }

absl::StatusOr<Dims> BlockSizes(const OpContext& op) {
  if (op.attrs().Has("block_size")) {
    RETURN_IF_ERROR(op.RequireRank(0, 4));
    return Dims(2, op.attrs().Int("block_size"));
  }
  RETURN_IF_ERROR(op.RequireRank(1, 1));
  if (op.shape(1)[0] >= op.rank(0)) {
    return InvalidArgument("blocks of rank ", op.shape(1)[0], " do not fit an input of shape ",
                           op.shape(0));
  }
  Dims sizes = Integers(op.value(1));
  if (std::ranges::any_of(sizes, [](int64_t size) { return size < 1; })) {
    return InvalidArgument("block_shape must be positive, but is ", DimsToString(sizes));
  }
  return sizes;
}

// The paddings or crops before and after each axis that is cut into blocks.
absl::StatusOr<Dims> Margins(const OpContext& op, int64_t axes) {
  const int input = op.num_inputs() - 1;
  RETURN_IF_ERROR(op.RequireShape(input, {axes, 2}));
  Dims margins = Integers(op.value(input));
  if (std::ranges::any_of(margins, [](int64_t margin) { return margin < 0; })) {
    return InvalidArgument("'", op.input_name(input), "' must not be negative, but is ",
                           DimsToString(margins));
  }
  return margins;
}

int64_t BlockVolume(const Dims& block) {
  int64_t volume = 1;
  for (const int64_t size : block) volume = SaturatingMultiply(volume, size);
  return volume;
}

absl::StatusOr<BatchedBlocks> FromSpace(const Shape& input, const Dims& block,
                                        const Dims& margins) {
  Dims padded = input.dims();
  Dims batched = input.dims();
  batched[0] = SaturatingMultiply(input[0], BlockVolume(block));
  for (size_t i = 0; i < block.size(); ++i) {
    int64_t& size = padded[i + 1];
    size = SaturatingAdd(size, SaturatingAdd(margins[2 * i], margins[2 * i + 1]));
    if (size % block[i] != 0) {
      return InvalidArgument("blocks of ", block[i], " do not divide axis ", i + 1,
                             ", whose padded size is ", size);
    }
    batched[i + 1] = size / block[i];
  }
  BatchedBlocks blocks{.without_margins = input};
  ASSIGN_OR_RETURN(blocks.with_margins, Shape::Create(padded));
  ASSIGN_OR_RETURN(blocks.batched, Shape::Create(batched));
  return blocks;
}

absl::StatusOr<BatchedBlocks> FromBatch(const Shape& input, const Dims& block,
                                        const Dims& margins) {
  if (input[0] % BlockVolume(block) != 0) {
    return InvalidArgument("a batch of ", input[0], " does not divide into blocks of shape ",
                           DimsToString(block));
  }
  Dims whole = input.dims();
  whole[0] /= BlockVolume(block);
  Dims cropped = whole;
  for (size_t i = 0; i < block.size(); ++i) {
    whole[i + 1] = SaturatingMultiply(whole[i + 1], block[i]);
    cropped[i + 1] = whole[i + 1] - SaturatingAdd(margins[2 * i], margins[2 * i + 1]);
    if (cropped[i + 1] < 0) {
      return InvalidArgument("the crops exceed axis ", i + 1, ", whose size is ", whole[i + 1]);
    }
  }
  BatchedBlocks blocks{.batched = input};
  ASSIGN_OR_RETURN(blocks.with_margins, Shape::Create(whole));
  ASSIGN_OR_RETURN(blocks.without_margins, Shape::Create(cropped));
  return blocks;
}

absl::Status BatchedShape(OpContext& op) {
  ASSIGN_OR_RETURN(const BatchedBlocks blocks, BatchedBlocksOf(op));
  return op.SetOutput(0, IsFromSpace(op) ? blocks.batched : blocks.without_margins);
}

absl::Status DepthShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 4));
  const int64_t block = op.attrs().Int("block_size");
  const int channel_axis = IsChannelsFirst(op.attrs()) ? 1 : 3;
  Dims dims = op.shape(0).dims();
  for (const int axis : {1, 2, 3}) {
    const int64_t factor = axis == channel_axis ? SaturatingMultiply(block, block) : block;
    if ((axis == channel_axis) == IsFromSpace(op)) {
      dims[axis] = SaturatingMultiply(dims[axis], factor);
    } else if (dims[axis] % factor == 0) {
      dims[axis] /= factor;
    } else {
      return InvalidArgument("with blocks of ", block, ", axis ", axis, " of shape ", op.shape(0),
                             " must be divisible by ", factor);
    }
  }
  return op.SetOutputDims(0, dims);
}

}  // namespace

absl::StatusOr<BatchedBlocks> BatchedBlocksOf(const OpContext& op) {
  ASSIGN_OR_RETURN(const Dims block, BlockSizes(op));
  const int axes = static_cast<int>(block.size());
  ASSIGN_OR_RETURN(const Dims margins, Margins(op, axes));
  ASSIGN_OR_RETURN(BatchedBlocks blocks,
                   (IsFromSpace(op) ? FromSpace : FromBatch)(op.shape(0), block, margins));

  const StridedView whole = StridedView::Of(blocks.with_margins);
  blocks.interior = whole;
  // The position within a block comes first, and then the axes with one step per block.
  StridedView within_block;
  StridedView by_block = whole;
  for (int i = 0; i < axes; ++i) {
    blocks.interior.Narrow(i + 1, margins[2 * i], blocks.without_margins[i + 1]);
    by_block.Narrow(i + 1, 0, blocks.batched[i + 1], block[i]);
    within_block.dims.push_back(block[i]);
    within_block.strides.push_back(whole.strides[i + 1]);
  }
  blocks.in_batch_order = {.dims = Join(within_block.dims, by_block.dims),
                           .strides = Join(within_block.strides, by_block.strides)};
  return blocks;
}

absl::StatusOr<StridedView> DepthBlocksView(const OpContext& op) {
  // Both tensors have these six axes, each in its own order.
  enum Axis : uint8_t { kBatch, kRow, kRowInBlock, kColumn, kColumnInBlock, kChannel };
  using Order = std::array<Axis, 6>;
  const bool channels_first = IsChannelsFirst(op.attrs());
  const Order wide = channels_first
                         ? Order{kBatch, kChannel, kRow, kRowInBlock, kColumn, kColumnInBlock}
                         : Order{kBatch, kRow, kRowInBlock, kColumn, kColumnInBlock, kChannel};
  const Order deep = channels_first
                         ? Order{kBatch, kRowInBlock, kColumnInBlock, kChannel, kRow, kColumn}
                         : Order{kBatch, kRow, kColumn, kRowInBlock, kColumnInBlock, kChannel};

  const bool from_space = IsFromSpace(op);
  const Shape& images = from_space ? op.shape(0) : op.output_shape(0);
  const int64_t block = op.attrs().Int("block_size");
  const int row_axis = channels_first ? 2 : 1;
  const int64_t rows = images[row_axis] / block;
  const int64_t columns = images[row_axis + 1] / block;
  const Dims sizes = {images[0], rows, block, columns, block, images[channels_first ? 1 : 3]};

  Dims strides(sizes.size());
  int64_t stride = images.num_elements();
  for (const Axis axis : from_space ? wide : deep) strides[axis] = stride /= sizes[axis];
  StridedView view;
  for (const Axis axis : from_space ? deep : wide) {
    view.dims.push_back(sizes[axis]);
    view.strides.push_back(strides[axis]);
  }
  return view;
}

void AddSpaceBlocksOps(OpRegistry& ops) {
  ops.Add("SpaceToBatch", "input: T, paddings: host Tpaddings -> output: T",
          "T: type; Tpaddings: index = int32; block_size: int >= 2", BatchedShape);
  ops.Add("BatchToSpace", "input: T, crops: host Tidx -> output: T",
          "T: type; block_size: int >= 2; Tidx: index = int32", BatchedShape);
  ops.Add("SpaceToBatchND",
          "input: T, block_shape: host Tblock_shape, paddings: host Tpaddings -> output: T",
          "T: type; Tblock_shape: index = int32; Tpaddings: index = int32", BatchedShape);
  ops.Add("BatchToSpaceND",
          "input: T, block_shape: host Tblock_shape, crops: host Tcrops -> output: T",
          "T: type; Tblock_shape: index = int32; Tcrops: index = int32", BatchedShape);
  for (const char* name : {"SpaceToDepth", "DepthToSpace"}) {
    ops.Add(name, "input: T -> output: T",
            "T: type; block_size: int >= 2; data_format: 'NHWC'|'NCHW' = 'NHWC'", DepthShape);
  }
}

}  // namespace partita
