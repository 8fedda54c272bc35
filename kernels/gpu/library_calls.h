// The calls that GPU kernels make to cuBLASLt and cuDNN, described in those libraries' terms but
// without their headers. All sizes fit in an int.

#ifndef PARTITA_KERNELS_GPU_LIBRARY_CALLS_H_
#define PARTITA_KERNELS_GPU_LIBRARY_CALLS_H_

#include <cstdint>
#include <variant>
#include <vector>

namespace partita::gpu {

// Matrices in column-major order, as BLAS has them. Strides are in elements.
struct StoredMatrices {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t column_stride = 0;
  int64_t matrix_stride = 0;
};

// c = a * b, for each of a batch. The operands are a, b and c.
struct GemmCall {
  bool is_double = false;
  int batch = 1;
  // The operands as they are stored, before either is transposed.
  StoredMatrices a;
  StoredMatrices b;
  StoredMatrices c;
  bool transposes_a = false;
  bool transposes_b = false;
};

// A dense batch of float32 images. The sizes are those of the batch, the channels and two or three
// spatial axes, in that order wherever the channels are in memory.
struct Images {
  std::vector<int> sizes;
  bool channels_first = false;

  // The strides in elements, in the order of `sizes`.
  std::vector<int> Strides() const {
    std::vector<int> strides(sizes.size());
    int stride = 1;
    const auto place = [&](size_t axis) {
      strides[axis] = stride;
      stride *= sizes[axis];
    };
    if (!channels_first) place(1);
    for (size_t axis = sizes.size() - 1; axis >= 2; --axis) place(axis);
    if (channels_first) place(1);
    place(0);
    return strides;
  }
};

// A cross-correlation, or one of its gradients. The operands are the input, the filter and the
// output, of which one is computed from the others.
struct ConvolutionCall {
  enum class Result : uint8_t { kOutput, kInput, kFilter };

  Result result = Result::kOutput;
  Images input;
  // One image for each output channel, with the input channels of its group.
  Images filter;
  Images output;
  // The padding of each spatial axis, which is the same at both ends.
  std::vector<int> padding;
  std::vector<int> strides;
  std::vector<int> dilations;
  int groups = 1;
};

// Pooling. The operands are the input and the output. A gradient takes those two, and then the
// output's gradient and the input's. A maximum ignores NaNs. An average leaves out the padding, and
// its gradient reads neither the input nor the output.
struct PoolingCall {
  bool is_max = false;
  bool is_gradient = false;
  Images input;
  Images output;
  std::vector<int> window;
  // The padding before the first pixel. The output's size says how much follows the last.
  std::vector<int> padding;
  std::vector<int> strides;
};

// Normalises by the batch's own statistics. The operands are x, scale, offset, y, mean and unbiased
// variance, of which the last two must be finite beforehand. Those of the gradient are x, dy,
// scale, mean, 1 / deviation, dx, dscale and doffset.
struct BatchNormCall {
  bool is_gradient = false;
  Images images;
  double epsilon = 0;
};

using LibraryCall = std::variant<GemmCall, ConvolutionCall, PoolingCall, BatchNormCall>;

}  // namespace partita::gpu

#endif  // PARTITA_KERNELS_GPU_LIBRARY_CALLS_H_
