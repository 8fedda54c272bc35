// The StringToHashBucket ops and Fingerprint.

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

absl::Status KeyedHashShape(OpContext& op) {
  const size_t words = op.attrs().Ints("key").size();
  if (words != 2) return InvalidArgument("the key must be 2 integers, but is ", words);
  return ShapeOfFirstInput(op);
}

absl::Status FingerprintShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(0, 1));
  RETURN_IF_ERROR(op.RequireRank(1, 0));
  const auto& method = op.value(1).scalar<std::string>();
  if (method != "farmhash64")
    return InvalidArgument("the only method is 'farmhash64', not '", method, "'");
  return op.SetOutputDims(0, {op.shape(0)[0], sizeof(uint64_t)});
}

}  // namespace

void AddHashingOps(OpRegistry& ops) {
  ops.Add("StringToHashBucket", "string_tensor: string -> output: int64", "num_buckets: int >= 1",
          ShapeOfFirstInput);
  ops.Add("StringToHashBucketFast", "input: string -> output: int64", "num_buckets: int >= 1",
          ShapeOfFirstInput);
  ops.Add("StringToHashBucketStrong", "input: string -> output: int64",
          "num_buckets: int >= 1; key: list(int)", KeyedHashShape);
  ops.Add("Fingerprint", "data: T, method: host string -> fingerprint: uint8", "T: plain|string",
          FingerprintShape);
}

}  // namespace partita
