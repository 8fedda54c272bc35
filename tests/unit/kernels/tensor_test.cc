#include "tensor/tensor.h"

#include <limits>

#include "tensor/parallel.h"
#include "tensor/summary.h"
#include "tests/support/checks.h"
#include "tests/support/run_op.h"

namespace partita::testing {
namespace {

using enum absl::StatusCode;

TEST(ShapeTest, RefusesSizesThatAreNegativeOrOverflow) {
  EXPECT_TRUE(Fails(Shape::Create(Dims{2, -3}), kInvalidArgument, "negative"));
  EXPECT_TRUE(Fails(Shape::Create(Dims{int64_t{1} << 40, 0, int64_t{1} << 40}), kInvalidArgument,
                    "too many"));
  EXPECT_TRUE(Fails(Shape::Create(Dims(255, 1)), kInvalidArgument, "rank"));
  EXPECT_EQ(Shape::Create(Dims{2, 0, 3})->num_elements(), 0);
}

TEST(ShapeTest, PartialShapesMergeWhatEachKnows) {
  const PartialShape rows = *PartialShape::Create(Dims{2, -1});
  const PartialShape columns = *PartialShape::Create(Dims{-1, 3});
  EXPECT_EQ(rows.Merge(columns)->AsShape(), Shape({2, 3}));
  EXPECT_TRUE(rows.Accepts({2, 7}));
  EXPECT_FALSE(rows.Accepts({2}));
  EXPECT_TRUE(Fails(rows.Merge(PartialShape(Shape{3, 3})), kInvalidArgument, "[2,?]"));
}

TEST(TensorTest, MemoryCountsAgainstTheBudgetUntilTheLastCopyGoes) {
  HostAllocator allocator(10'000);
  Tensor first = *Tensor::Allocate(allocator, DType::kFloat32, {2000});
  Tensor view = first.View(1000, {1000});
  EXPECT_FALSE(first.IsUnique());
  first.Reset();
  EXPECT_TRUE(view.IsUnique());
  EXPECT_TRUE(Fails(Tensor::Allocate(allocator, DType::kFloat32, {2000}), kResourceExhausted,
                    "float32[2000]"));
  view.Reset();
  EXPECT_EQ(allocator.in_use(), 0);
}

TEST(TensorTest, CloneCopiesStrings) {
  const Tensor words = Tensor::Of<std::string>({2}, {"a", std::string(100, 'b')});
  Tensor copy = *words.Clone(HostAllocator::Default());
  EXPECT_TRUE(Identical(words, copy));
  copy.mutable_data<std::string>()[0] = "c";
  EXPECT_EQ(words.data<std::string>()[0], "a");
}

TEST(TensorTest, SixteenBitFloatsRoundToEven) {
  EXPECT_EQ(Half(2049.0F).bits, Half(2048.0F).bits);
  EXPECT_EQ(static_cast<float>(Half(2051.0F)), 2052.0F);
  EXPECT_EQ(static_cast<float>(BFloat16(257.0F)), 256.0F);
  EXPECT_EQ(static_cast<float>(BFloat16(259.0F)), 260.0F);
  EXPECT_TRUE(std::isnan(static_cast<float>(BFloat16(std::bit_cast<float>(0x7f800001)))));
}

TEST(SummaryTest, NestsAndStopsAtTheLimit) {
  const Tensor matrix = Tensor::Of<float>({2, 2}, {0.1F, 2, 3, 4});
  EXPECT_EQ(Summarize(matrix, 9), "[[0.1, 2], [3, 4]]");
  EXPECT_EQ(Summarize(matrix, 3), "[[0.1, 2], [3, ...]]");
  EXPECT_EQ(Summarize(Tensor::Scalar<std::string>("a\nb"), 1), "\"a\\nb\"");
}

TEST(ParallelForTest, CoversEveryIndexOnce) {
  for (const int64_t count : {0, 1, 2, 4, 100}) {
    std::vector<int> visits(count);
    ParallelFor(SplittingRunner(), count, kMinParallelCost, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) ++visits[i];
    });
    EXPECT_EQ(visits, std::vector<int>(count, 1));
  }
}

}  // namespace
}  // namespace partita::testing
