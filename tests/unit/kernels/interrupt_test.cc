#include "tensor/interrupt.h"

#include <gtest/gtest.h>

#include <atomic>
#include <random>
#include <string>
#include <vector>

#include "kernels/cpu/simd/convert.h"
#include "tests/support/run_op.h"

namespace partita::testing {
namespace {

// Says to stop once it has been asked that often.
class StopAfter {
 public:
  explicit StopAfter(int checks) : left_(checks) {}

  absl::Status Check() const {
    return left_.fetch_sub(1) > 0 ? absl::OkStatus() : absl::CancelledError("stop");
  }

 private:
  mutable std::atomic<int> left_;
};

// Whole numbers below `limit`.
Tensor Noise(const Shape& shape, DType dtype = DType::kFloat32, int64_t limit = 1 << 20) {
  Tensor numbers = Tensor::Allocate(HostAllocator::Default(), DType::kInt64, shape).value();
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed)
  for (int64_t& number : numbers.mutable_values<int64_t>()) number = random() % limit;
  const KernelEnv env{.allocator = &HostAllocator::Default(), .runner = &SerialRunner()};
  return Convert(env, numbers, dtype).value();
}

TEST(InterruptTest, PollsThrowOnlyWhereTheyAreCaught) {
  const StopAfter at_once(0);
  const Interrupt::Scope scope(&at_once);
  const auto work = [] {
    PollInterrupt(Interrupt::kInterval);
    return absl::OkStatus();
  };
  EXPECT_TRUE(work().ok());
  EXPECT_EQ(Interrupt::Catching(work), absl::CancelledError("stop"));
  EXPECT_TRUE(work().ok());
}

TEST(InterruptTest, AShortKernelIsNeverInterrupted) {
  const StopAfter at_once(0);
  const Interrupt::Scope scope(&at_once);
  const Tensor x = Noise({Interrupt::kInterval / 16});
  for (int i = 0; i < 40; ++i) ASSERT_TRUE(RunOp("Neg", {x}).ok());
}

TEST(InterruptTest, ParallelForCoversItsRangeInBoundedPieces) {
  constexpr int64_t kCount = 100'003;
  constexpr int64_t kCost = 1000;
  for (ParallelRunner* runner : {&SerialRunner(), &SplittingRunner()}) {
    std::vector<int> visits(kCount);
    ParallelFor(*runner, kCount, kCost, [&](int64_t begin, int64_t end) {
      EXPECT_LE((end - begin) * kCost, Interrupt::kInterval);
      for (int64_t i = begin; i < end; ++i) ++visits[i];
    });
    EXPECT_EQ(visits, std::vector<int>(kCount, 1));
  }
}

// Each op has one long item of work, and polls at least that often. Under ASan, this also shows
// that a kernel leaks nothing wherever it stops.
TEST(InterruptTest, KernelsStopPartWay) {
  struct Case {
    std::string op;
    std::vector<Tensor> inputs;
    int checks;
  };
  const Tensor line = Noise({1 << 20});
  const Tensor matrix = Noise({400, 400});
  const Tensor indices = Noise({1 << 18, 2}, DType::kInt64);
  const Tensor image = Noise({600, 600, 3}, DType::kUInt8, 256);
  const Tensor zero = Tensor::Scalar<int32_t>(0);
  const std::vector<Case> cases = {
      {"MatrixInverse", {matrix}, 8},
      {"MatrixTriangularSolve", {matrix, Noise({400, 1200})}, 16},
      {"Qr", {matrix}, 16},
      {"Svd", {matrix}, 64},
      {"SelfAdjointEigV2", {matrix}, 64},
      {"MatrixSquareRoot", {matrix}, 64},
      {"FFT", {Noise({600'011}, DType::kComplex64)}, 256},
      {"TopKV2", {line, Tensor::Scalar<int32_t>(1 << 20)}, 256},
      {"Unique", {line}, 16},
      {"Where", {line}, 64},
      {"Cumsum", {line, zero}, 64},
      {"RandomShuffle", {line}, 64},
      {"Transpose", {Noise({2048, 2048}), Tensor::Of<int32_t>({2}, {1, 0})}, 4},
      {"SparseReorder",
       {indices, Noise({1 << 18}), Tensor::Of<int64_t>({2}, {1 << 20, 1 << 20})},
       256},
      {"EncodePng", {image}, 64},
      {"EncodeJpeg", {image}, 256},
      {"DecodePng", RunOp("EncodePng", {image}).value(), 4},
      {"DecodeJpeg", RunOp("EncodeJpeg", {image}).value(), 256},
  };
  for (const Case& test : cases) {
    for (const int checks : {0, test.checks / 4, test.checks}) {
      const StopAfter source(checks);
      const Interrupt::Scope scope(&source);
      EXPECT_EQ(RunOp(test.op, test.inputs).status(), absl::CancelledError("stop"))
          << test.op << " after " << checks << " checks";
    }
  }
}

}  // namespace
}  // namespace partita::testing
