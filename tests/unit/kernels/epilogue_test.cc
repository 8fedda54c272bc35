// The vector epilogues give the scalar one's bits, with each instruction set.

#include "kernels/ops/lowered/epilogue.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "gtest/gtest.h"
#include "kernels/cpu/simd/simd_targets.h"
// This must follow simd_targets.h.
#include "hwy/targets.h"
#include "kernels/cpu/gemm/blocked_gemm.h"
#include "kernels/cpu/nn/depthwise.h"
#include "kernels/ops/all_ops.h"
#include "tests/support/run_op.h"

namespace partita::testing {
namespace {

constexpr float kInf = EpilogueStep::kInfinity;
constexpr int64_t kSide = 5;
constexpr int64_t kPixels = kSide * kSide;
constexpr int64_t kChannels = 85;

// Powers of two, so that a fused multiplication rounds as a plain one does.
std::vector<float> HardValues(int64_t count, size_t period) {
  constexpr std::array kValues = {
      0.0F, -0.0F, 1.0F, -1.0F, 8.0F, -0.5F, kInf, -kInf, std::numeric_limits<float>::quiet_NaN()};
  std::vector<float> values(count);
  for (size_t i = 0; i < values.size(); ++i) values[i] = kValues[i / period % kValues.size()];
  return values;
}

ConvGeometry ChannelwiseGeometry() {
  const Attrs attrs = MakeAttrs("T", DType::kFloat32, "strides", std::vector<int64_t>(4, 1),
                                "padding", std::string("SAME"));
  const Operation operation =
      Operation::Create(AllOps().Get("DepthwiseConv2dNative"), attrs).value();
  const Tensor images = Tensor::MetadataOnly(DType::kFloat32, {1, kSide, kSide, kChannels});
  const Tensor taps = Tensor::MetadataOnly(DType::kFloat32, {3, 3, kChannels, 1});
  const std::array inputs = {&images, &taps};
  return ConvGeometryOf(OpContext(operation, inputs), ConvResult::kOutput).value();
}

bool AreSame(float a, float b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

void ExpectScalarResults(absl::FunctionRef<void(const Epilogue&, float*)> compute) {
  using enum EpilogueOp;
  const std::vector<float> first = HardValues(kChannels, 1);
  const std::vector<float> second = HardValues(kChannels, 9);
  const std::vector<float> residual = HardValues(kPixels * kChannels, 2);
  const std::vector<EpilogueStep> steps = {
      {.op = kAdd, .operand = second.data()},
      {.op = kSubtract, .operand = second.data()},
      {.op = kSubtractFrom, .operand = second.data()},
      {.op = kMultiply, .operand = first.data()},
      {.op = kDivide, .operand = first.data()},
      {.op = kMultiplyAdd, .operand = first.data(), .addend = second.data()},
      {.op = kAddResidual, .operand = residual.data()},
      {.op = kClamp, .low = 0, .high = 6},
      {.op = kClamp, .low = -1, .high = 0}};
  std::vector<float> sums(kPixels * kChannels);
  compute({}, sums.data());
  for (size_t pair = 0; pair < steps.size() * steps.size(); ++pair) {
    const Epilogue epilogue = {steps[pair / steps.size()], steps[pair % steps.size()]};
    std::vector<float> want = sums;
    for (int64_t i = 0; i < std::ssize(want); i += kChannels)
      RunEpilogue(epilogue, i, std::span(want).subspan(i, kChannels));
    std::vector<float> got(want.size());
    compute(epilogue, got.data());
    EXPECT_TRUE(std::ranges::equal(got, want, AreSame)) << "pair " << pair;
  }
}

TEST(EpilogueTest, EveryPairOfStepsKeepsNansInfinitiesAndSignsOfZero) {
  std::vector<float> pixels(kPixels * kChannels);
  for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = static_cast<float>(i % 7) - 3;
  const std::vector<float> ones(9 * kChannels, 1);
  const Contraction outer = Contraction::Of({{.size = kPixels, .a = 1, .c = kChannels},
                                             {.size = kChannels, .b = 1, .c = 1}})
                                .value();
  const ConvGeometry conv = ChannelwiseGeometry();
  const absl::Cleanup restore = [] { hwy::SetSupportedTargetsForTest(0); };
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    const BlockedGemm gemm(outer, /*is_prepacked=*/false);
    ExpectScalarResults([&](const Epilogue& epilogue, float* result) {
      gemm.Run(SerialRunner(), pixels.data(), ones.data(), result, epilogue);
    });
    ExpectScalarResults([&](const Epilogue& epilogue, float* result) {
      ConvolveChannelwise(SerialRunner(), conv, pixels.data(), ones.data(), result, epilogue);
    });
  }
}

}  // namespace
}  // namespace partita::testing
