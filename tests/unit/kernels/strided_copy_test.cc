#include "kernels/cpu/common/strided_copy.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>
#include <vector>

#include "kernels/cpu/common/sub_op.h"
#include "kernels/ops/control/tensor_list.h"
#include "tests/support/checks.h"
#include "tests/support/run_op.h"

namespace partita::testing {
namespace {

Tensor Noise(DType dtype, const Shape& shape, std::mt19937& random) {
  Tensor tensor = Tensor::Allocate(HostAllocator::Default(), dtype, shape).value();
  std::generate_n(tensor.mutable_data<uint8_t>(), tensor.byte_size(), std::ref(random));
  return tensor;
}

// A view with these dims of a new, somewhat larger shape: permuted, stepped and reversed.
std::pair<Shape, StridedView> RandomView(const Dims& dims, std::mt19937& random) {
  const auto rank = static_cast<int>(dims.size());
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  if (random() % 2 == 0) std::ranges::shuffle(order, random);
  Dims steps(rank);
  Dims sizes(rank);
  for (int i = 0; i < rank; ++i) {
    steps[i] = Dims{1, 1, 1, 1, 1, -1, 2}[random() % 7];
    sizes[order[i]] = dims[i] * std::abs(steps[i]) + (random() % 4 == 0 ? 1 : 0);
  }
  const StridedView whole = StridedView::Of(Shape(sizes));
  StridedView view;
  for (int i = 0; i < rank; ++i) {
    view.dims.push_back(whole.dims[order[i]]);
    view.strides.push_back(whole.strides[order[i]]);
    view.Narrow(i, steps[i] < 0 ? view.dims[i] - 1 : 0, dims[i], steps[i]);
  }
  return {Shape(sizes), view};
}

int64_t Locate(const StridedView& view, int64_t position) {
  int64_t offset = view.offset;
  for (int axis = static_cast<int>(view.dims.size()) - 1; axis >= 0; --axis) {
    offset += position % view.dims[axis] * view.strides[axis];
    position /= view.dims[axis];
  }
  return offset;
}

void CheckRandomCopy(DType dtype, const Dims& dims, std::mt19937& random) {
  auto [from_shape, from] = RandomView(dims, random);
  const auto [to_shape, to] = RandomView(dims, random);
  if (!dims.empty() && random() % 4 == 0) from.strides[random() % dims.size()] = 0;
  const Tensor source = Noise(dtype, from_shape, random);
  Tensor got = Noise(dtype, to_shape, random);
  Tensor want = got.Clone(HostAllocator::Default()).value();
  const size_t width = DTypeSize(dtype);
  const int64_t count = Shape(dims).num_elements();
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(want.mutable_data() + Locate(to, i) * width,
                source.data() + Locate(from, i) * width, width);
  }

  const KernelEnv env = {.allocator = &HostAllocator::Default(), .runner = &SplittingRunner()};
  const Operation operation;
  const KernelContext context(env, operation, {}, 0, nullptr);
  ASSERT_TRUE(IsOk(StridedCopy(dtype, from, to).Run(context, source.data(), got.mutable_data())));
  EXPECT_TRUE(Identical(got, want))
      << DTypeName(dtype) << DimsToString(dims) << " from strides " << DimsToString(from.strides)
      << " to " << DimsToString(to.strides);
}

TEST(StridedCopyTest, AgreesWithCopyingOneElementAtATime) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): failures must repeat.
  for (const DType dtype :
       {DType::kUInt8, DType::kInt16, DType::kFloat32, DType::kInt64, DType::kComplex128}) {
    for (int trial = 0; trial < 200; ++trial) {
      Dims dims(random() % 4);
      for (int64_t& size : dims) size = Dims{1, 2, 3, 4, 8, 19, 35}[random() % 7];
      CheckRandomCopy(dtype, dims, random);
    }
  }
}

TEST(StridedCopyTest, SplitsAnyAxisAmongThreads) {
  std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed): failures must repeat.
  for (const Dims& dims : {Dims{40'001}, Dims{2, 20'003}, Dims{190, 181}, Dims(6, 6)}) {
    for (int trial = 0; trial < 4; ++trial) CheckRandomCopy(DType::kInt64, dims, random);
  }
}

Tensor Vector(int32_t value) { return Tensor::Of<int32_t>({1}, {value}); }

TEST(StridedCopyTest, OnlyALargePartSharesItsInput) {
  const Tensor input = Tensor::Zeros(HostAllocator::Default(), DType::kFloat32, {40'000}).value();
  const auto slice = [&](int32_t size) {
    return RunOp("Slice", {input, Vector(8), Vector(size)}).value()[0];
  };
  EXPECT_EQ(slice(30'000).data<float>(), input.data<float>() + 8);
  EXPECT_TRUE(slice(2'000).IsUnique());
}

TEST(StridedCopyTest, SliceUpdateTakesOverOnlyAnInputThatNothingElseHolds) {
  const KernelEnv env = {.allocator = &HostAllocator::Default(), .runner = &SerialRunner()};
  Tensor input = Tensor::Of<int32_t>({3}, {1, 2, 3});
  const SubOp update =
      SubOp::Bind("TensorStridedSliceUpdate", {input, Vector(1), Vector(2), Vector(1), Vector(9)})
          .value();
  const auto run = [&](Tensor tensor) {
    return update.Run(env, std::move(tensor), Vector(1), Vector(2), Vector(1), Vector(9));
  };
  const Tensor want = Tensor::Of<int32_t>({3}, {1, 9, 3});
  EXPECT_TRUE(Equals(run(input), want));
  EXPECT_EQ(input.data<int32_t>()[1], 2);

  const std::byte* memory = input.data();
  const absl::StatusOr<Tensor> in_place = run(std::move(input));
  ASSERT_TRUE(Equals(in_place, want));
  EXPECT_EQ(in_place->data(), memory);
}

TEST(StridedCopyTest, MovesHandlesAndVariants) {
  const Tensor twice = Vector(2);
  const Variant variant = std::make_shared<Optional>();
  const Tensor variants = RunOp("Tile", {Tensor::Of<Variant>({1}, {variant}), twice}).value()[0];
  EXPECT_EQ(variants.data<Variant>()[1], variant);

  const Tensor handles = Tensor::Of<ResourceHandle>({2}, {{.name = "a"}, {.name = "b"}});
  EXPECT_EQ(RunOp("Gather", {handles, Vector(1)}).value()[0].scalar<ResourceHandle>().name, "b");
}

TEST(StridedCopyTest, CountsRepeatedStringsAgainstTheBudget) {
  const Tensor text = Tensor::Of<std::string>({1}, {std::string(1 << 20, 'x')});
  const Tensor zeros = Tensor::Zeros(HostAllocator::Default(), DType::kInt32, {5000}).value();
  constexpr auto kExhausted = absl::StatusCode::kResourceExhausted;
  EXPECT_TRUE(Fails(RunOp("Tile", {text, Vector(5000)}), kExhausted, "out of memory"));
  EXPECT_TRUE(Fails(RunOp("Gather", {text, zeros}), kExhausted, "out of memory"));
}

}  // namespace
}  // namespace partita::testing
