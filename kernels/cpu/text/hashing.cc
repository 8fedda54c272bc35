// Kernels for the StringToHashBucket ops and Fingerprint.

#include "kernels/framework/kernel.h"
#include "kernels/ops/text/fingerprint.h"
#include "kernels/ops/text/murmur_hash.h"
#include "kernels/ops/text/siphash.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// The cost of hashing one word or short phrase.
constexpr int64_t kHashCost = 64;

using StringHash = std::function<uint64_t(std::string_view)>;

void HashEach(const KernelContext& context, const StringHash& hash, uint64_t* hashes) {
  const std::span<const std::string> texts = context.input(0).values<std::string>();
  context.ParallelFor(std::ssize(texts), kHashCost, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      PollInterrupt(std::ssize(texts[i]));
      hashes[i] = hash(texts[i]);
    }
  });
}

Kernel BucketKernel(const OpContext& op, StringHash hash) {
  const uint64_t buckets = op.attrs().Int("num_buckets");
  return [hash = std::move(hash), buckets](KernelContext& context) {
    const std::span<uint64_t> hashes = context.output(0).mutable_values<uint64_t>();
    HashEach(context, hash, hashes.data());
    for (uint64_t& value : hashes) {
      PollInterrupt();
      value %= buckets;
    }
    return absl::OkStatus();
  };
}

template <uint64_t (*Hash)(std::string_view)>
absl::StatusOr<Kernel> MakeBuckets(const OpContext& op) {
  return BucketKernel(op, Hash);
}

absl::StatusOr<Kernel> MakeKeyedBuckets(const OpContext& op) {
  const std::vector<int64_t>& key = op.attrs().Ints("key");
  return BucketKernel(op, [key0 = key[0], key1 = key[1]](std::string_view text) {
    return SipHash24(key0, key1, text);
  });
}

// A row of several strings has the fingerprint of their fingerprints.
absl::Status FingerprintRows(KernelContext& context) {
  Tensor data = context.input(0);
  const int64_t rows = data.dim(0);
  auto* fingerprints = context.output(0).mutable_data<uint64_t>();
  if (data.dtype() == DType::kString) {
    if (data.size() == rows) {
      HashEach(context, Fingerprint64, fingerprints);
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(data, context.Allocate(DType::kUInt64, data.shape()));
    HashEach(context, Fingerprint64, data.mutable_data<uint64_t>());
  }
  const auto row_bytes = static_cast<int64_t>(data.byte_size()) / rows;
  context.ParallelFor(rows, kHashCost + row_bytes, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row)
      fingerprints[row] = Fingerprint64(data.bytes().substr(row * row_bytes, row_bytes));
  });
  return absl::OkStatus();
}

}  // namespace

void AddHashingKernels(KernelRegistry& kernels) {
  kernels.Add("StringToHashBucket", MakeBuckets<MurmurHash64>);
  kernels.Add("StringToHashBucketFast", MakeBuckets<Fingerprint64>);
  kernels.Add("StringToHashBucketStrong", MakeKeyedBuckets);
  kernels.Add("Fingerprint", FingerprintRows);
}

}  // namespace partita
