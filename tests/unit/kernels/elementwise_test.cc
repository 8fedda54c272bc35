#include <vector>

#include "kernels/cpu/all_kernels.h"
#include "kernels/framework/bound_op.h"
#include "kernels/ops/all_ops.h"
#include "tests/support/checks.h"
#include "tests/support/run_op.h"

namespace partita::testing {
namespace {

// Small whole numbers, so that sums are exact in any order.
Tensor Ramp(const Shape& shape, int period) {
  std::vector<float> values(shape.num_elements());
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i % period);
  return Tensor::Of<float>(shape, values);
}

// Where element `index` of `result` comes from, in an operand of the same rank.
int64_t SourceIndex(int64_t index, const Shape& result, const Shape& operand) {
  int64_t source = 0;
  int64_t stride = 1;
  for (int axis = result.rank() - 1; axis >= 0; --axis) {
    source += index % result[axis] % operand[axis] * stride;
    index /= result[axis];
    stride *= operand[axis];
  }
  return source;
}

// `shape`, with a size of one on the axes whose bit is set.
Shape Collapse(const Shape& shape, int mask) {
  Dims dims = shape.dims();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if ((mask >> axis) & 1) dims[axis] = 1;
  }
  return Shape(dims);
}

TEST(ElementwiseTest, BroadcastsAlongAnyAxesWhenSplit) {
  const Shape full = {5, 7, 470, 3};
  for (int mask = 0; mask < 16; ++mask) {
    for (const int other_mask : {0, 15 - mask}) {
      const Tensor a = Ramp(Collapse(full, other_mask), 101);
      const Tensor b = Ramp(Collapse(full, mask), 13);
      Tensor want = Ramp(full, 1);
      for (int64_t i = 0; i < want.size(); ++i) {
        want.mutable_data<float>()[i] = a.data<float>()[SourceIndex(i, full, a.shape())] -
                                        b.data<float>()[SourceIndex(i, full, b.shape())];
      }
      EXPECT_TRUE(Equals(RunOp("Sub", {a, b}), want)) << mask << " " << other_mask;
    }
  }
}

TEST(ElementwiseTest, OutputMayTakeOverAnyInput) {
  const Shape shape = {50001};
  for (const char* name : {"AddN", "ClipByValue"}) {
    const Attrs attrs = MakeAttrs("T", DType::kFloat32, "N", int64_t{3});
    const Operation operation = Operation::Create(AllOps().Get(name), attrs).value();
    for (int donor = 0; donor < 3; ++donor) {
      const std::vector<Tensor> inputs = {Ramp(shape, 11), Ramp(shape, 5), Ramp(shape, 17)};
      const Tensor want = RunOp(name, inputs).value()[0];
      const std::vector<const Tensor*> addresses = {&inputs[0], &inputs[1], &inputs[2]};
      const BoundOp bound = BoundOp::Bind(operation, CpuKernels().Find(name), addresses).value();
      const KernelEnv env{.allocator = &HostAllocator::Default(), .runner = &SplittingRunner()};
      Tensor output;
      ASSERT_TRUE(IsOk(bound.Run(env, addresses, uint64_t{1} << donor, &output)));
      EXPECT_EQ(output.data(), inputs[donor].data());
      EXPECT_TRUE(Equals(output, want)) << name << " " << donor;
    }
  }
}

TEST(ElementwiseTest, BroadcastStringsStayWithinTheBudget) {
  const Tensor text = Tensor::Scalar(std::string(1 << 20, 'x'));
  const Tensor many = Tensor::Of<std::string>({4096}, std::vector<std::string>(4096));
  constexpr auto kCode = absl::StatusCode::kResourceExhausted;
  EXPECT_TRUE(Fails(RunOp("Add", {text, many}), kCode, ""));
  EXPECT_TRUE(Fails(RunOp("SelectV2", {Tensor::Scalar(true), text, many}), kCode, ""));
}

TEST(ReductionTest, SumsAlongAnyAxesWhenSplit) {
  for (const Shape& shape : {Shape{300, 3, 5, 19}, Shape{2, 3, 2, 5000}}) {
    const Tensor input = Ramp(shape, 13);
    for (int mask = 0; mask < 16; ++mask) {
      std::vector<int32_t> axes;
      for (int axis = 0; axis < 4; ++axis) {
        if ((mask >> axis) & 1) axes.push_back(axis);
      }
      Tensor want = Ramp(Collapse(shape, mask), 1);
      for (int64_t i = 0; i < input.size(); ++i) {
        want.mutable_data<float>()[SourceIndex(i, shape, want.shape())] += input.data<float>()[i];
      }
      const Tensor indices = Tensor::Of<int32_t>({std::ssize(axes)}, axes);
      EXPECT_TRUE(Equals(RunOp("Sum", {input, indices}, MakeAttrs("keep_dims", true)), want))
          << mask;
    }
  }
}

// One running sum of these would be off by several percent.
TEST(ReductionTest, LongSumsStayAccurate) {
  const Tensor tenths = Tensor::Of<float>({1 << 22}, std::vector<float>(1 << 22, 0.1F));
  const Tensor axis = Tensor::Scalar(0);
  EXPECT_TRUE(Equals(RunOp("Mean", {tenths, axis}), Tensor::Scalar(0.1F), 5e-7));
  EXPECT_TRUE(Equals(RunOp("Mean", {tenths.Reshaped({1 << 21, 2}), axis}),
                     Tensor::Of<float>({2}, {0.1F, 0.1F}), 5e-7));
}

}  // namespace
}  // namespace partita::testing
