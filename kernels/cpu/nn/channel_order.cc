#include "kernels/cpu/nn/channel_order.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "tensor/dispatch.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

enum class Order : uint8_t { kChannelsFirst, kChannelsLast };

// Columns that are gathered together, so that reads use whole cache lines.
constexpr int64_t kStripColumns = 16;

template <size_t kBytes>
void TransposeStrip(const std::byte* from, int64_t rows, int64_t columns, IndexRange strip,
                    std::byte* to) {
  InPieces(rows, 4 * kStripColumns, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      for (int64_t column = strip.begin; column < strip.end; ++column) {
        std::memcpy(to + (column * rows + row) * kBytes, from + (row * columns + column) * kBytes,
                    kBytes);
      }
    }
  });
}

// Both tensors have the channels-first shape.
void Reorder(const KernelContext& context, int spatial_rank, const Tensor& from, Order order,
             Tensor& to) {
  if (from.size() == 0) return;
  const int channel_axis = from.rank() - spatial_rank - 1;
  int64_t rows = from.dim(channel_axis);
  int64_t columns = from.shape().Product(channel_axis + 1, from.rank());
  if (order == Order::kChannelsFirst) std::swap(rows, columns);
  const int64_t strips = CeilDiv(columns, kStripColumns);
  const int64_t images = from.shape().Product(0, channel_axis);
  auto* transpose = TransposeStrip<1>;
  Visit<RealTypes>(from.dtype(), [&]<typename T>() { transpose = TransposeStrip<sizeof(T)>; });
  const int64_t image_bytes = static_cast<int64_t>(from.byte_size()) / images;
  context.ParallelFor(images * strips, 4 * rows * kStripColumns, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t offset = i / strips * image_bytes;
      const int64_t first = i % strips * kStripColumns;
      transpose(from.data() + offset, rows, columns,
                {first, std::min(columns, first + kStripColumns)}, to.mutable_data() + offset);
    }
  });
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
    Reorder(context, reordered.spatial_rank, *inputs[i], Order::kChannelsLast, copies[i]);
    inputs[i] = &copies[i];
  }
  Tensor output = context.output(0);
  if (reordered.images.output) {
    ASSIGN_OR_RETURN(output, context.Allocate(output.dtype(), output.shape()));
  }
  KernelContext inner(context.env(), *reordered.operation, inputs, /*expiring=*/0, &output);
  RETURN_IF_ERROR(reordered.kernel(inner));
  if (reordered.images.output) {
    Reorder(context, reordered.spatial_rank, output, Order::kChannelsFirst, context.output(0));
  }
  return absl::OkStatus();
}

}  // namespace

Kernel InChannelOrder(const OpContext& op, const Window& window, ImagePorts images, Kernel kernel) {
  if (!window.channels_first) return kernel;
  return MakeKernel(RunReordered, Reordered{&op.operation(), window.spatial_rank, std::move(images),
                                            std::move(kernel)});
}

}  // namespace partita
