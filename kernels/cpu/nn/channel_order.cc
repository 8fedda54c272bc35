#include "kernels/cpu/nn/channel_order.h"

#include <utility>

#include "kernels/cpu/common/strided_copy.h"

namespace partita {
namespace {

enum class Order : uint8_t { kChannelsFirst, kChannelsLast };

// Transposes the channels and the pixels of each image. Both tensors have the channels-first shape.
absl::Status Reorder(const KernelContext& context, int spatial_rank, const Tensor& from,
                     Order order, Tensor& to) {
  const int channel_axis = from.rank() - spatial_rank - 1;
  int64_t rows = from.dim(channel_axis);
  int64_t columns = from.shape().Product(channel_axis + 1, from.rank());
  if (order == Order::kChannelsFirst) std::swap(rows, columns);
  const StridedView transposed{.dims = {from.shape().Product(0, channel_axis), columns, rows},
                               .strides = {rows * columns, 1, columns}};
  return StridedCopy::Read(from.dtype(), transposed).Run(context, from.data(), to.mutable_data());
}

struct Reordered {
  const Operation* operation;
  int spatial_rank;
  ImagePorts images;
  Kernel kernel;
};

absl::Status RunReordered(const Reordered& reordered, KernelContext& context) {
  std::vector<const Tensor*> inputs(context.inputs().begin(), context.inputs().end());
  std::vector<Tensor> copies(inputs.size());
  for (const int i : reordered.images.inputs) {
    ASSIGN_OR_RETURN(copies[i], context.Allocate(inputs[i]->dtype(), inputs[i]->shape()));
    RETURN_IF_ERROR(
        Reorder(context, reordered.spatial_rank, *inputs[i], Order::kChannelsLast, copies[i]));
    inputs[i] = &copies[i];
  }
  Tensor output = context.output(0);
  if (reordered.images.output) {
    ASSIGN_OR_RETURN(output, context.Allocate(output.dtype(), output.shape()));
  }
  KernelContext inner(context.env(), *reordered.operation, inputs, /*donated=*/0, &output);
  RETURN_IF_ERROR(reordered.kernel(inner));
  if (!reordered.images.output) return absl::OkStatus();
  return Reorder(context, reordered.spatial_rank, output, Order::kChannelsFirst, context.output(0));
}

}  // namespace

Kernel InChannelOrder(const OpContext& op, const Window& window, ImagePorts images, Kernel kernel) {
  if (!window.channels_first) return kernel;
  return MakeKernel(RunReordered, Reordered{&op.operation(), window.spatial_rank, std::move(images),
                                            std::move(kernel)});
}

}  // namespace partita
