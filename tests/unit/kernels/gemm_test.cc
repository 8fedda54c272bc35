// GEMMs and convolutions at the edges of tiles and blocks, and on any number of threads.

#include "kernels/cpu/gemm/gemm.h"

#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "gtest/gtest.h"
#include "kernels/cpu/simd/simd_targets.h"
// This must follow simd_targets.h.
#include "hwy/targets.h"
#include "kernels/cpu/common/threads.h"
#include "kernels/cpu/gemm/blocked_gemm.h"
#include "kernels/cpu/simd/convert.h"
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

// Calls visit(offsets) for every position among the axes.
void ForEachPosition(std::span<const ContractionAxis> axes, ContractionAxis at,
                     absl::FunctionRef<void(const ContractionAxis&)> visit) {
  if (axes.empty()) return visit(at);
  for (int64_t i = 0; i < axes[0].size; ++i) {
    ForEachPosition(
        axes.subspan(1),
        {.a = at.a + i * axes[0].a, .b = at.b + i * axes[0].b, .c = at.c + i * axes[0].c}, visit);
  }
}

// The last axis must be the columns.
void ExpectBlockedGemmIsExact(const ContractionAxes& axes) {
  ContractionAxis sizes = {.a = 1, .b = 1, .c = 1};
  for (const ContractionAxis& axis : axes) {
    for (const auto stride : {&ContractionAxis::a, &ContractionAxis::b, &ContractionAxis::c})
      sizes.*stride += (axis.size - 1) * axis.*stride;
  }
  const int64_t columns = axes.back().size;
  const auto floats = [](int64_t count) { return Sample({count}, DType::kFloat32); };
  const Tensor a = floats(sizes.a);
  const Tensor b = floats(sizes.b);
  const Tensor per_column = floats(2 * columns);
  const Tensor residual = floats(sizes.c);
  const float* first = per_column.data<float>();
  const float* second = first + columns;
  const std::vector<float> fours(columns, 4);
  const Epilogue epilogue = {{.op = EpilogueOp::kSubtract, .operand = second},
                             {.op = EpilogueOp::kMultiplyAdd, .operand = first, .addend = second},
                             {.op = EpilogueOp::kAddResidual, .operand = residual.data<float>()},
                             {.op = EpilogueOp::kClamp, .low = -300, .high = 500},
                             {.op = EpilogueOp::kSubtractFrom, .operand = first},
                             {.op = EpilogueOp::kDivide, .operand = fours.data()},
                             {.op = EpilogueOp::kMultiply, .operand = first},
                             {.op = EpilogueOp::kAdd, .operand = second}};
  std::vector<float> want(sizes.c);
  ForEachPosition(axes, {}, [&](const ContractionAxis& at) {
    want[at.c] += a.data<float>()[at.a] * b.data<float>()[at.b];
  });
  for (int64_t i = 0; i < sizes.c; i += columns)
    RunEpilogue(epilogue, i, std::span(want).subspan(i, columns));
  const Contraction contraction = Contraction::Of(axes).value();
  for (ParallelRunner* runner : {&SerialRunner(), &SplittingRunner()}) {
    for (const bool is_prepacked : {false, true}) {
      const BlockedGemm gemm(contraction, is_prepacked);
      std::vector<float> packed(contraction.PackedShape().num_elements());
      if (is_prepacked) gemm.Prepack(*runner, b.data<float>(), packed.data());
      std::vector<float> got(sizes.c);
      gemm.Run(*runner, a.data<float>(), is_prepacked ? packed.data() : b.data<float>(), got.data(),
               epilogue);
      EXPECT_TRUE(got == want) << sizes.a << " by " << sizes.b << " to " << sizes.c << ", packed "
                               << is_prepacked;
    }
  }
}

TEST(BlockedGemmTest, EveryEdgeOfATileAndABlockIsExact) {
  for (const int64_t rows : {1, 2, 5, 7, 13, 270}) {
    for (const int64_t depth : {1, 3, 40, 290}) {
      for (const int64_t columns : {2, 9, 16, 33, 144}) {
        for (const bool is_transposed : {false, true}) {
          ExpectBlockedGemmIsExact(
              {{.size = rows, .a = is_transposed ? 1 : depth, .c = columns},
               {.size = depth, .a = is_transposed ? rows : 1, .b = is_transposed ? 1 : columns},
               {.size = columns, .b = is_transposed ? depth : 1, .c = 1}});
        }
      }
    }
  }
}

TEST(BlockedGemmTest, TakesSeveralAxesOfEachKind) {
  // Three groups of a window of 3 by 3 by 50, which slides over 8 by 9 positions.
  ExpectBlockedGemmIsExact({{.size = 3, .a = 50, .b = 20, .c = 20},
                            {.size = 8, .a = 1650, .c = 540},
                            {.size = 9, .a = 150, .c = 60},
                            {.size = 3, .a = 1650, .b = 9000},
                            {.size = 3, .a = 150, .b = 3000},
                            {.size = 50, .a = 1, .b = 60},
                            {.size = 20, .b = 1, .c = 1}});
}

// The reference is int32 on one thread, which never runs on oneDNN.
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

// Calls visit(shape) with each operand transposed and not.
void ForEachLayout(const Shape& sizes, absl::FunctionRef<void(const GemmShape&)> visit) {
  for (const bool transpose_a : {false, true}) {
    for (const bool transpose_b : {false, true})
      visit({sizes[0], sizes[1], sizes[2], transpose_a, transpose_b});
  }
}

Tensor Multiply(const GemmShape& shape, const Tensor& a, const Tensor& b, ParallelRunner& runner) {
  Tensor c =
      Tensor::Allocate(HostAllocator::Default(), a.dtype(), {shape.rows, shape.columns}).value();
  BlockedGemm::ForMatrices(a.dtype(), DenseContraction(shape))
      .value()
      .Run(runner, a.data(), b.data(), c.mutable_data());
  return c;
}

void ExpectPlainSumsInEveryDType(const GemmShape& shape) {
  const KernelEnv env{.allocator = &HostAllocator::Default(), .runner = &SerialRunner()};
  const auto as = [&](DType dtype, const Tensor& x) { return Convert(env, x, dtype).value(); };
  const Tensor a = Sample({shape.rows * shape.depth}, DType::kInt32);
  const Tensor b = Sample({shape.depth * shape.columns}, DType::kInt32);
  const int32_t* const in_a = a.data<int32_t>();
  const int32_t* const in_b = b.data<int32_t>();
  std::vector<int32_t> sums(shape.rows * shape.columns);
  for (int64_t i = 0; i < shape.rows; ++i) {
    for (int64_t j = 0; j < shape.columns; ++j) {
      for (int64_t k = 0; k < shape.depth; ++k) {
        sums[i * shape.columns + j] +=
            in_a[shape.transpose_a ? k * shape.rows + i : i * shape.depth + k] *
            in_b[shape.transpose_b ? j * shape.depth + k : k * shape.columns + j];
      }
    }
  }
  const Tensor want = Tensor::Of<int32_t>({shape.rows, shape.columns}, sums);
  for (const DType dtype : {DType::kFloat32, DType::kFloat64, DType::kInt8, DType::kInt16,
                            DType::kInt32, DType::kInt64}) {
    const Tensor got = Multiply(shape, as(dtype, a), as(dtype, b), SplittingRunner());
    EXPECT_EQ(std::memcmp(got.data(), as(dtype, want).data(), got.byte_size()), 0)
        << absl::StrCat(dtype, " ", shape.rows, "x", shape.depth, "x", shape.columns,
                        ", transposes ", shape.transpose_a, " and ", shape.transpose_b);
  }
}

TEST(BlockedGemmTest, EveryDTypeAndInstructionSetGivesThePlainSums) {
  const std::vector<Shape> sizes = {{1, 1, 1},   {1, 37, 157},  {2, 5, 67},    {3, 300, 35},
                                    {4, 1, 19},  {5, 19, 7},    {11, 20, 48},  {70, 600, 1},
                                    {270, 3, 5}, {3, 33000, 2}, {13, 290, 141}};
  const absl::Cleanup restore = [] { hwy::SetSupportedTargetsForTest(0); };
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    for (const Shape& size : sizes) ForEachLayout(size, ExpectPlainSumsInEveryDType);
  }
}

TEST(BlockedGemmTest, RoundsAlikeOnAnyNumberOfThreads) {
  const auto inexact = [](int64_t count) {
    std::vector<double> values(count);
    for (int64_t i = 0; i < count; ++i) values[i] = std::sin(static_cast<double>(i));
    return Tensor::Of<double>({count}, values);
  };
  // Each thread's share of the first has few enough rows to be computed as dot products.
  for (const Shape& size : {Shape{14, 3000, 9}, Shape{40, 700, 100}, Shape{3, 900, 200}}) {
    ForEachLayout(size, [&](const GemmShape& shape) {
      const Tensor a = inexact(shape.rows * shape.depth);
      const Tensor b = inexact(shape.depth * shape.columns);
      const Tensor serial = Multiply(shape, a, b, SerialRunner());
      const Tensor split = Multiply(shape, a, b, SplittingRunner());
      EXPECT_EQ(std::memcmp(serial.data(), split.data(), serial.byte_size()), 0);
    });
  }
}

TEST(GemmTest, MatMulCoversEveryTileAndSplit) {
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

TEST(GemmTest, ConvolutionsAndTheirGradientsSplitWithoutOverlap) {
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
