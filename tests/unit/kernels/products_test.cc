// Products and convolutions on runners whose thread count is not the planned one.

#include <cstdint>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "gtest/gtest.h"
#include "kernels/cpu/convert.h"
#include "kernels/cpu/threads.h"
#include "tests/support/checks.h"
#include "tests/support/run_op.h"

namespace partita::testing {
namespace {

// Small integers, so that sums are exact in every dtype and in any order.
Tensor Sample(const Shape& shape, DType dtype) {
  std::vector<int32_t> values(shape.num_elements());
  uint32_t state = values.size();
  for (int32_t& value : values) {
    state = state * 1664525 + 1013904223;
    value = static_cast<int32_t>(state >> 29) - 4;
  }
  const KernelEnv env{.allocator = &HostAllocator::Default(), .runner = &SerialRunner()};
  return Convert(env, Tensor::Of<int32_t>(shape, values), dtype).value();
}

// The reference is int32 on one thread, which takes plain loops.
void ExpectFloatsLikeIntegers(std::string_view op, const std::vector<Shape>& shapes,
                              const Attrs& attrs) {
  const auto run = [&](DType dtype, ParallelRunner& runner) {
    std::vector<Tensor> inputs;
    inputs.reserve(shapes.size());
    for (const Shape& shape : shapes) inputs.push_back(Sample(shape, dtype));
    const KernelEnv env{.allocator = &HostAllocator::Default(), .runner = &runner};
    return Convert(env, RunOp(op, inputs, attrs, runner).value()[0], DType::kFloat64).value();
  };
  const Tensor want = run(DType::kInt32, SerialRunner());
  const absl::Cleanup restore = [count = CpuThreadCount()] { SetCpuThreadCount(count); };
  for (const int planned_threads : {1, 8}) {
    SetCpuThreadCount(planned_threads);
    for (ParallelRunner* runner : {&SerialRunner(), &SplittingRunner()}) {
      for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
        EXPECT_TRUE(Equals(run(dtype, *runner), want, 1e-9))
            << absl::StrCat(op, " ", dtype, " ", shapes[0], " ", shapes[1], " ", attrs.ToString());
      }
    }
  }
}

TEST(ProductsTest, MatMulCoversEveryTileAndSplit) {
  const std::vector<Shape> sizes = {{1, 1, 1},     {5, 19, 7},    {70, 600, 1},   {1, 300, 141},
                                    {9, 130, 201}, {401, 17, 37}, {130, 260, 150}};
  for (const Shape& size : sizes) {
    for (const bool transpose_a : {false, true}) {
      for (const bool transpose_b : {false, true}) {
        const Shape a = transpose_a ? Shape{size[1], size[0]} : Shape{size[0], size[1]};
        const Shape b = transpose_b ? Shape{size[2], size[1]} : Shape{size[1], size[2]};
        ExpectFloatsLikeIntegers("MatMul", {a, b},
                                 MakeAttrs("transpose_a", transpose_a, "transpose_b", transpose_b));
      }
    }
  }
}

TEST(ProductsTest, ConvolutionsAndTheirGradientsSplitWithoutOverlap) {
  const Attrs attrs =
      MakeAttrs("strides", std::vector<int64_t>{1, 2, 1, 1}, "padding", std::string("SAME"));
  const Shape input = {2, 13, 15, 36};
  for (const Shape& filter : {Shape{3, 3, 36, 20}, Shape{2, 3, 12, 18}, Shape{3, 3, 1, 36}}) {
    const Shape output = {2, 7, 15, filter[3]};
    ExpectFloatsLikeIntegers("Conv2D", {input, filter}, attrs);
    ExpectFloatsLikeIntegers("Conv2DBackpropInputV2", {input, filter, output}, attrs);
    ExpectFloatsLikeIntegers("Conv2DBackpropFilterV2", {input, filter, output}, attrs);
  }
}

}  // namespace
}  // namespace partita::testing
