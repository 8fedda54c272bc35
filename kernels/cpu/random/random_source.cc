#include "kernels/cpu/random/random_source.h"

#include "kernels/cpu/common/strided_copy.h"
#include "kernels/cpu/common/sub_op.h"
#include "kernels/cpu/simd/convert.h"
#include "kernels/ops/random/random.h"

namespace partita {

Philox GeneratorOfSeed(const Tensor& seed) {
  return Philox::FromStatelessSeed(IntegerAt(seed, 0), IntegerAt(seed, 1));
}

absl::StatusOr<RandomSource> RandomSource::Of(const OpContext& op) {
  if (const std::optional<int> seed = PositionOfInput(op, "seed")) {
    return RandomSource([seed = *seed](KernelContext& context, uint64_t /*blocks*/) {
      return GeneratorOfSeed(context.input(seed));
    });
  }
  if (const std::optional<int> key = PositionOfInput(op, "key")) {
    return RandomSource([key = *key](KernelContext& context, uint64_t /*blocks*/) {
      const auto* counter = context.input(key + 1).data<uint64_t>();
      return Philox{context.input(key).scalar<uint64_t>(), counter[0], counter[1]};
    });
  }
  if (const std::optional<int> resource = PositionOfInput(op, "resource")) {
    const Tensor algorithm = Tensor::Scalar(Philox::kAlgorithm);
    ASSIGN_OR_RETURN(const SubOp read_and_skip,
                     SubOp::Bind("RngReadAndSkip", {Tensor::MetadataOnly(DType::kResource, {}),
                                                    algorithm, Tensor::Scalar(uint64_t{0})}));
    return RandomSource([read_and_skip, algorithm, resource = *resource](
                            KernelContext& context, uint64_t blocks) -> absl::StatusOr<Philox> {
      const Tensor samples = Tensor::Scalar(blocks / StatefulGenerator::kBlocksPerSample);
      ASSIGN_OR_RETURN(const Tensor state, read_and_skip.Run(context.env(), context.input(resource),
                                                             algorithm, samples));
      const auto* words = state.data<uint64_t>();
      return Philox{.key = words[2], .counter_low = words[0], .counter_high = words[1]};
    });
  }
  return RandomSource([stream = StatefulGenerator(op)](KernelContext& context, uint64_t blocks) {
    return stream.ReserveBlocks(context, blocks);
  });
}

KernelFactory WithRandomSource(absl::Status (*run)(const RandomSource&, KernelContext&)) {
  return [run](const OpContext& op) -> absl::StatusOr<Kernel> {
    ASSIGN_OR_RETURN(RandomSource source, RandomSource::Of(op));
    return MakeKernel(run, std::move(source));
  };
}

absl::StatusOr<Tensor> ExpandParameter(const KernelContext& context, const Tensor& parameter,
                                       DType dtype, const Shape& shape) {
  ASSIGN_OR_RETURN(const Tensor converted, Convert(context.env(), parameter, dtype));
  return BroadcastTensor(context, converted, shape);
}

}  // namespace partita
