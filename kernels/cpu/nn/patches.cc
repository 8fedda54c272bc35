// Kernels for ExtractImagePatches, ExtractVolumePatches, Dilation2D and its gradients.

#include "kernels/ops/nn/patches.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/via_float.h"
#include "kernels/framework/kernel.h"
#include "tensor/dispatch.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// The window of one output pixel. Pixels are numbered through all the images, and taps through the
// window.
class Patch {
 public:
  Patch(const Window& window, int64_t output_pixel) : window_(window), image_(output_pixel) {
    for (int axis = 2; axis >= 0; --axis) {
      position_[axis] = image_ % window.axes[axis].output;
      image_ /= window.axes[axis].output;
      taps_[axis] = window.axes[axis].TapsInside(position_[axis]);
    }
  }

  bool touches_padding() const {
    for (int axis = 0; axis < 3; ++axis) {
      if (taps_[axis].size() != window_.axes[axis].taps) return true;
    }
    return false;
  }

  // Calls visit(tap, input pixel) for the taps that do not lie on padding.
  template <typename Visitor>
  void ForEachTap(const Visitor& visit) const {
    const auto& [depth, height, width] = window_.axes;
    for (int64_t z = taps_[0].begin; z < taps_[0].end; ++z) {
      const int64_t plane = image_ * depth.input + depth.InputAt(position_[0], z);
      for (int64_t y = taps_[1].begin; y < taps_[1].end; ++y) {
        const int64_t row = plane * height.input + height.InputAt(position_[1], y);
        for (int64_t x = taps_[2].begin; x < taps_[2].end; ++x) {
          visit((z * height.taps + y) * width.taps + x,
                row * width.input + width.InputAt(position_[2], x));
        }
      }
    }
  }

 private:
  const Window& window_;
  int64_t image_;
  std::array<int64_t, 3> position_;
  std::array<IndexRange, 3> taps_;
};

using PatchVisitor = absl::FunctionRef<void(const Patch& patch, int64_t output_pixel)>;

void ForEachPatch(const Window& window, const KernelContext& context, int64_t patch_size,
                  PatchVisitor visit) {
  context.ParallelFor(window.batch * window.output_pixels(), 64 + patch_size,
                      [&](int64_t begin, int64_t end) {
                        for (int64_t i = begin; i < end; ++i) visit(Patch(window, i), i);
                      });
}

absl::Status ExtractPatches(const Window& window, KernelContext& context) {
  const Tensor& input = context.input(0);
  Tensor& output = context.output(0);
  const size_t pixel_bytes = input.dim(-1) * DTypeSize(input.dtype());
  const size_t patch_bytes = output.dim(-1) * DTypeSize(input.dtype());
  ForEachPatch(window, context, output.dim(-1), [&](const Patch& patch, int64_t output_pixel) {
    std::byte* to = output.mutable_data() + output_pixel * patch_bytes;
    if (patch.touches_padding()) std::memset(to, 0, patch_bytes);
    patch.ForEachTap([&](int64_t tap, int64_t pixel) {
      std::memcpy(to + tap * pixel_bytes, input.data() + pixel * pixel_bytes, pixel_bytes);
    });
  });
  return absl::OkStatus();
}

template <typename T>
absl::Status Dilate(const Window& window, KernelContext& context) {
  const T* input = context.input(0).data<T>();
  const T* filter = context.input(1).data<T>();
  T* output = context.output(0).mutable_data<T>();
  ForEachPatch(window, context, context.input(1).size(), [&](const Patch& patch, int64_t at) {
    const int64_t channels = context.input(1).dim(-1);
    T* largest = output + at * channels;
    std::fill_n(largest, channels, std::numeric_limits<T>::lowest());
    patch.ForEachTap([&](int64_t tap, int64_t pixel) {
      for (int64_t c = 0; c < channels; ++c) {
        largest[c] =
            std::max<T>(largest[c], input[pixel * channels + c] + filter[tap * channels + c]);
      }
    });
  });
  return absl::OkStatus();
}

struct DilationGradient {
  Window window;
  bool is_of_filter;
};

// A window's gradient goes to its first maximum. One that lies wholly on padding has none.
template <typename T>
absl::Status DilateBackward(const DilationGradient& dilation, KernelContext& context) {
  constexpr int64_t kNowhere = -1;
  const T* input = context.input(0).data<T>();
  const T* filter = context.input(1).data<T>();
  const Tensor& gradient = context.input(2);
  const int64_t channels = gradient.dim(-1);
  ASSIGN_OR_RETURN(Tensor targets, context.Allocate(DType::kInt64, gradient.shape()));
  auto* target = targets.mutable_data<int64_t>();
  const auto locate = [&](const Patch& patch, int64_t at) {
    for (int64_t c = 0; c < channels; ++c) {
      int64_t found = kNowhere;
      T largest = std::numeric_limits<T>::lowest();
      patch.ForEachTap([&](int64_t tap, int64_t pixel) {
        const T sum = input[pixel * channels + c] + filter[tap * channels + c];
        if (sum > largest || found == kNowhere) {
          found = (dilation.is_of_filter ? tap : pixel) * channels + c;
        }
        largest = std::max(largest, sum);
      });
      target[at * channels + c] = found;
    }
  };
  ForEachPatch(dilation.window, context, 8 * context.input(1).size(), locate);

  const std::span<T> sums = context.output(0).mutable_values<T>();
  InterruptibleClear(sums.data(), sums.size_bytes());
  for (int64_t i = 0; i < gradient.size(); ++i) {
    PollInterrupt();
    if (target[i] != kNowhere) sums[target[i]] += gradient.data<T>()[i];
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeExtract(const OpContext& op) {
  ASSIGN_OR_RETURN(const Window window, PatchWindowOf(op));
  return MakeKernel(ExtractPatches, window);
}

absl::StatusOr<Kernel> MakeDilation(const OpContext& op) {
  ASSIGN_OR_RETURN(const Window window, PatchWindowOf(op));
  return Dispatch<RealTypes>(op.dtype(0),
                             [&]<typename T>() { return MakeKernel(Dilate<T>, window); });
}

absl::StatusOr<Kernel> MakeDilationGradient(const OpContext& op) {
  ASSIGN_OR_RETURN(const Window window, PatchWindowOf(op));
  const DilationGradient dilation{window, op.name().ends_with("Filter")};
  return Dispatch<RealTypes>(op.dtype(0),
                             [&]<typename T>() { return MakeKernel(DilateBackward<T>, dilation); });
}

}  // namespace

void AddPatchesKernels(KernelRegistry& kernels) {
  kernels.Add("ExtractImagePatches", MakeExtract);
  kernels.Add("ExtractVolumePatches", MakeExtract);
  kernels.Add("Dilation2D", ViaFloat(MakeDilation));
  kernels.Add("Dilation2DBackpropInput", ViaFloat(MakeDilationGradient));
  kernels.Add("Dilation2DBackpropFilter", ViaFloat(MakeDilationGradient));
}

}  // namespace partita
