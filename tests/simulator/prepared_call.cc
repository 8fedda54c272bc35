#include "tests/simulator/prepared_call.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "absl/log/absl_check.h"

namespace partita::simulator {
namespace {

template <typename T>
T* Elements(Operands operands, int operand, int64_t count) {
  ABSL_CHECK_LE(count * sizeof(T), operands[operand].size());
  return reinterpret_cast<T*>(operands[operand].data());
}

// This also zeroes the result.
template <typename T>
T* Result(Operands operands, int operand, int64_t count) {
  const std::byte* start = operands[operand].data();
  ABSL_CHECK_EQ(std::ranges::count(operands, start, &std::span<std::byte>::data), 1)
      << "the library does not work in place";
  T* elements = Elements<T>(operands, operand, count);
  std::fill_n(elements, count, 0);
  return elements;
}

template <typename T>
T Dot(const T* a, int64_t a_stride, const T* b, int64_t b_stride, int64_t count) {
  T sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t i = 0; i < count; ++i) sum += a[i * a_stride] * b[i * b_stride];
  return sum;
}

template <typename T>
void AddScaled(T factor, const T* from, int64_t from_stride, T* to, int64_t to_stride,
               int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i * to_stride] += factor * from[i * from_stride];
}

template <typename Call>
class PreparedLibraryCall final : public PreparedCall {
 public:
  using Loops = void (*)(const Call&, Operands);
  PreparedLibraryCall(Call call, Loops loops) : call_(std::move(call)), loops_(loops) {}

  size_t workspace_bytes() const override { return 1000; }
  void Run(Operands operands, const gpu::Command& /*command*/) const override {
    const int last = static_cast<int>(operands.size()) - 1;
    Result<char>(operands, last, static_cast<int64_t>(workspace_bytes()));
    loops_(call_, operands.first(last));
  }

 private:
  const Call call_;
  const Loops loops_;
};

template <typename T>
void Multiply(const gpu::GemmCall& call, Operands operands) {
  const auto extent = [&](const gpu::StoredMatrices& m) {
    return (call.batch - 1) * m.matrix_stride + (m.columns - 1) * m.column_stride + m.rows;
  };
  const T* a = Elements<T>(operands, 0, extent(call.a));
  const T* b = Elements<T>(operands, 1, extent(call.b));
  T* c = Result<T>(operands, 2, extent(call.c));
  const int64_t depth = call.transposes_a ? call.a.rows : call.a.columns;
  const int64_t b_down = call.transposes_b ? call.b.column_stride : 1;
  const int64_t b_across = call.transposes_b ? 1 : call.b.column_stride;
  for (int64_t matrix = 0; matrix < call.batch; ++matrix) {
    const T* left = a + matrix * call.a.matrix_stride;
    for (int64_t column = 0; column < call.c.columns; ++column) {
      const T* right = b + matrix * call.b.matrix_stride + column * b_across;
      T* result = c + matrix * call.c.matrix_stride + column * call.c.column_stride;
      if (call.transposes_a) {
        for (int64_t row = 0; row < call.c.rows; ++row)
          result[row] = Dot(left + row * call.a.column_stride, 1, right, b_down, depth);
      } else {
        for (int64_t k = 0; k < depth; ++k)
          AddScaled(right[k * b_down], left + k * call.a.column_stride, 1, result, 1, call.c.rows);
      }
    }
  }
}

using Position = std::array<int, 3>;

// Two spatial axes become three.
Position Spatial(std::span<const int> values, int filler) {
  Position all = {filler, filler, filler};
  std::ranges::copy(values, all.end() - values.size());
  return all;
}

struct Layout {
  explicit Layout(const gpu::Images& images)
      : count(images.sizes[0]),
        channels(images.sizes[1]),
        sizes(Spatial(std::span(images.sizes).subspan(2), 1)),
        pixels(int64_t{sizes[0]} * sizes[1] * sizes[2]),
        channel_stride(images.channels_first ? pixels : 1),
        pixel_stride(images.channels_first ? 1 : channels) {}

  int64_t size() const { return count * channels * pixels; }
  int64_t At(int64_t image, int64_t channel, int64_t pixel) const {
    return image * channels * pixels + channel * channel_stride + pixel * pixel_stride;
  }

  int64_t count;
  int64_t channels;
  Position sizes;
  int64_t pixels;
  int64_t channel_stride;
  int64_t pixel_stride;
};

struct Sliding {
  // The taps of an output pixel's window that are on the image, each with its input pixel.
  std::vector<std::pair<int64_t, int64_t>> TapsOf(int64_t pixel) const {
    std::vector<std::pair<int64_t, int64_t>> taps = {{0, 0}};
    const Position at = {static_cast<int>(pixel / output[2] / output[1]),
                         static_cast<int>(pixel / output[2] % output[1]),
                         static_cast<int>(pixel % output[2])};
    for (int axis = 0; axis < 3; ++axis) {
      for (const auto& [tap, source] : std::exchange(taps, {})) {
        for (int k = 0; k < window[axis]; ++k) {
          const int i = at[axis] * strides[axis] - padding[axis] + k * dilations[axis];
          if (i >= 0 && i < input[axis])
            taps.emplace_back(tap * window[axis] + k, source * input[axis] + i);
        }
      }
    }
    return taps;
  }

  Position input, output, window, padding, strides;
  Position dilations = {1, 1, 1};
};

void Convolve(const gpu::ConvolutionCall& call, Operands operands) {
  using enum gpu::ConvolutionCall::Result;
  const Layout in(call.input), filter(call.filter), out(call.output);
  float* x = (call.result == kInput ? Result<float> : Elements<float>)(operands, 0, in.size());
  float* w = (call.result == kFilter ? Result<float> : Elements<float>)(operands, 1, filter.size());
  float* y = (call.result == kOutput ? Result<float> : Elements<float>)(operands, 2, out.size());
  const Sliding sliding{in.sizes,
                        out.sizes,
                        filter.sizes,
                        Spatial(call.padding, 0),
                        Spatial(call.strides, 1),
                        Spatial(call.dilations, 1)};
  const int64_t group_outputs = out.channels / call.groups;
  for (int64_t i = 0; i < out.count * out.pixels; ++i) {
    const int64_t image = i / out.pixels;
    const auto taps = sliding.TapsOf(i % out.pixels);
    for (int64_t channel = 0; channel < out.channels; ++channel) {
      float& result = y[out.At(image, channel, i % out.pixels)];
      for (const auto& [tap, source] : taps) {
        float* pixel = x + in.At(image, channel / group_outputs * filter.channels, source);
        float* weights = w + filter.At(channel, 0, tap);
        if (call.result == kOutput) {
          result += Dot(pixel, in.channel_stride, weights, filter.channel_stride, filter.channels);
        } else if (call.result == kInput) {
          AddScaled(result, weights, filter.channel_stride, pixel, in.channel_stride,
                    filter.channels);
        } else {
          AddScaled(result, pixel, in.channel_stride, weights, filter.channel_stride,
                    filter.channels);
        }
      }
    }
  }
}

void Pool(const gpu::PoolingCall& call, Operands operands) {
  const Layout in(call.input), out(call.output);
  float* result = call.is_gradient ? Elements<float>(operands, 3, in.size())
                                   : Result<float>(operands, 1, out.size());
  if (call.is_gradient) std::fill_n(result, in.size(), 0);
  const float* x = Elements<float>(operands, 0, in.size());
  const float* dy = call.is_gradient ? Elements<float>(operands, 2, out.size()) : nullptr;
  ABSL_CHECK(result != dy && (!call.is_max || result != x)) << "the library does not work in place";
  const Sliding sliding{in.sizes, out.sizes, Spatial(call.window, 1), Spatial(call.padding, 0),
                        Spatial(call.strides, 1)};
  std::vector<int64_t> sources;
  for (int64_t i = 0; i < out.count * out.pixels; ++i) {
    const auto taps = sliding.TapsOf(i % out.pixels);
    ABSL_CHECK(!taps.empty()) << "a window has only padding";
    for (int64_t channel = 0; channel < out.channels; ++channel) {
      sources.clear();
      for (const auto& [tap, pixel] : taps) {
        const int64_t source = in.At(i / out.pixels, channel, pixel);
        if (!call.is_max || sources.empty()) {
          sources.push_back(source);
        } else if (x[source] > x[sources[0]] || std::isnan(x[sources[0]])) {
          sources[0] = source;
        }
      }
      const int64_t at = out.At(i / out.pixels, channel, i % out.pixels);
      const auto count = static_cast<float>(sources.size());
      for (const int64_t source : sources)
        result[call.is_gradient ? source : at] += (call.is_gradient ? dy[at] : x[source]) / count;
    }
  }
}

std::vector<int64_t> SamplesOf(const Layout& layout, int64_t channel) {
  std::vector<int64_t> samples(layout.count * layout.pixels);
  for (int64_t i = 0; i < std::ssize(samples); ++i)
    samples[i] = layout.At(i / layout.pixels, channel, i % layout.pixels);
  return samples;
}

void Normalize(const gpu::BatchNormCall& call, Operands operands) {
  const Layout layout(call.images);
  const auto vector = [&](int i) { return Elements<float>(operands, i, layout.channels); };
  const float* x = Elements<float>(operands, 0, layout.size());
  float* y = Result<float>(operands, 3, layout.size());
  for (int64_t c = 0; c < layout.channels; ++c) {
    const std::vector<int64_t> samples = SamplesOf(layout, c);
    const auto count = static_cast<double>(samples.size());
    double mean = 0, squares = 0;
    for (const int64_t i : samples) mean += x[i] / count;
    for (const int64_t i : samples) squares += (x[i] - mean) * (x[i] - mean);
    const double scale = vector(1)[c] / std::sqrt(squares / count + call.epsilon);
    for (const int64_t i : samples) y[i] = static_cast<float>((x[i] - mean) * scale + vector(2)[c]);
    // cuDNN blends these with their old values under a weight of zero, so a NaN in them survives.
    vector(4)[c] = 0 * vector(4)[c] + static_cast<float>(mean);
    vector(5)[c] = 0 * vector(5)[c] + static_cast<float>(squares / (count - 1));
  }
}

void NormalizeBack(const gpu::BatchNormCall& call, Operands operands) {
  const Layout layout(call.images);
  const auto vector = [&](int i) { return Elements<float>(operands, i, layout.channels); };
  const float* x = Elements<float>(operands, 0, layout.size());
  const float* dy = Elements<float>(operands, 1, layout.size());
  float* dx = Result<float>(operands, 5, layout.size());
  for (int64_t c = 0; c < layout.channels; ++c) {
    const std::vector<int64_t> samples = SamplesOf(layout, c);
    const auto count = static_cast<double>(samples.size());
    const double mean = vector(3)[c], inverse = vector(4)[c];
    double dscale = 0, doffset = 0;
    for (const int64_t i : samples) {
      dscale += dy[i] * (x[i] - mean) * inverse;
      doffset += dy[i];
    }
    for (const int64_t i : samples) {
      const double own = dy[i] - (doffset + (x[i] - mean) * inverse * dscale) / count;
      dx[i] = static_cast<float>(vector(2)[c] * inverse * own);
    }
    vector(6)[c] = static_cast<float>(dscale);
    vector(7)[c] = static_cast<float>(doffset);
  }
}

}  // namespace

std::shared_ptr<const gpu::PreparedCall> Prepare(const gpu::GemmCall& call) {
  for (const gpu::StoredMatrices& m : {call.a, call.b, call.c})
    ABSL_CHECK(m.rows > 0 && m.columns > 0 && m.column_stride >= m.rows);
  const auto sides = [](const gpu::StoredMatrices& m, bool transposes) {
    return transposes ? std::pair(m.columns, m.rows) : std::pair(m.rows, m.columns);
  };
  const auto [rows, depth] = sides(call.a, call.transposes_a);
  ABSL_CHECK(rows == call.c.rows &&
             sides(call.b, call.transposes_b) == std::pair(depth, call.c.columns));
  return std::make_shared<PreparedLibraryCall<gpu::GemmCall>>(
      call, call.is_double ? Multiply<double> : Multiply<float>);
}

std::shared_ptr<const gpu::PreparedCall> Prepare(const gpu::ConvolutionCall& call) {
  ABSL_CHECK_EQ(call.input.sizes[0], call.output.sizes[0]);
  ABSL_CHECK_EQ(call.input.sizes[1], call.filter.sizes[1] * call.groups);
  ABSL_CHECK_EQ(call.output.sizes[1], call.filter.sizes[0]);
  for (size_t axis = 0; axis < call.strides.size(); ++axis) {
    const int extent = (call.filter.sizes[axis + 2] - 1) * call.dilations[axis] + 1;
    const int span = call.input.sizes[axis + 2] + 2 * call.padding[axis] - extent;
    ABSL_CHECK(span >= 0 && call.output.sizes[axis + 2] == span / call.strides[axis] + 1);
  }
  return std::make_shared<PreparedLibraryCall<gpu::ConvolutionCall>>(call, Convolve);
}

std::shared_ptr<const gpu::PreparedCall> Prepare(const gpu::PoolingCall& call) {
  return std::make_shared<PreparedLibraryCall<gpu::PoolingCall>>(call, Pool);
}

std::shared_ptr<const gpu::PreparedCall> Prepare(const gpu::BatchNormCall& call) {
  return std::make_shared<PreparedLibraryCall<gpu::BatchNormCall>>(
      call, call.is_gradient ? NormalizeBack : Normalize);
}

}  // namespace partita::simulator
