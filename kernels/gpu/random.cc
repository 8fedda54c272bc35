// GPU kernels for the uniform, normal and truncated normal ops. They draw from the same positions
// of the same streams as the CPU's.

#include "absl/strings/str_format.h"
#include "kernels/cpu/random/random_source.h"
#include "kernels/gpu/all_kernels.h"
#include "kernels/gpu/source.h"

namespace partita::gpu {
namespace {

struct Draw {
  RandomSource source;
  Thunk thunk;
};

absl::Status RunDraw(const Draw& draw, KernelContext& context) {
  constexpr int64_t kBytesPerThread = 16;
  const Tensor& output = context.output(0);
  ASSIGN_OR_RETURN(const Philox philox, draw.source.ForSamples(context, output.size()));
  if (output.size() == 0) return absl::OkStatus();
  // The generator is passed in memory rather than as an argument, so that the command is the same
  // in every call and can be replayed.
  ASSIGN_OR_RETURN(const Tensor generator,
                   LauncherOf(context).Upload(Tensor::Of<uint64_t>(
                       {3}, {philox.key, philox.counter_low, philox.counter_high})));
  return LauncherOf(context).Launch(
      draw.thunk, {&generator, &output}, {output.size()},
      CeilDiv(static_cast<int64_t>(output.byte_size()), kBytesPerThread * kMaxThreads));
}

}  // namespace

void AddRandomKernels(GpuKernels& kernels) {
  const auto add = [&](const std::vector<std::string_view>& ops, std::string_view distribution) {
    const auto factory = [distribution](const OpContext& op) -> absl::StatusOr<Kernel> {
      ASSIGN_OR_RETURN(RandomSource source, RandomSource::Of(op));
      const std::string call = absl::StrFormat("Draw<Distribution::%s, %s>(words);", distribution,
                                               TypeName(op.output_dtype(0)));
      return MakeKernel(RunDraw, {std::move(source), KernelThunk(3, call)});
    };
    kernels.Add(
        ops,
        {.factory = factory, .dtypes = kFloats, .host_inputs = {"seed", "key", "counter", "alg"}});
  };
  add({"RandomUniform", "StatelessRandomUniform", "StatelessRandomUniformV2"}, "kUniform");
  add({"RandomStandardNormal", "StatelessRandomNormal", "StatelessRandomNormalV2"}, "kNormal");
  add({"TruncatedNormal", "StatelessTruncatedNormal", "StatelessTruncatedNormalV2"},
      "kTruncatedNormal");
}

}  // namespace partita::gpu
