// Kernels for SparseCross, SparseCrossV2, SparseCrossHashed and RaggedCross.

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "kernels/cpu/sparse/sparse_tensor.h"
#include "kernels/framework/kernel.h"
#include "kernels/ops/text/fingerprint.h"
#include "kernels/ops/text/hash_steps.h"
#include "kernels/ops/text/siphash.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// One input: its values, and where each row of them starts.
struct Feature {
  bool has_text() const { return values.dtype() == DType::kString; }
  int64_t Length(int64_t row) const { return splits[row + 1] - splits[row]; }

  Tensor values;
  Dims splits;
  bool is_sparse = false;
};

// Where the inputs are. Ragged ones come first, then sparse ones, then dense ones.
struct InputLayout {
  // A letter for each feature, in the order of the cross: R, S or D.
  std::string order;
  int num_ragged = 0;
  int num_sparse = 0;
};

absl::StatusOr<Dims> SparseSplits(const KernelContext& context, const Tensor& indices,
                                  int64_t num_rows) {
  Dims rows;
  for (int64_t entry = 0; entry < indices.dim(0); ++entry) {
    PollInterrupt();
    rows.push_back(SparseIndices(indices)[entry][0]);
  }
  return SplitsOfRows(context, rows, num_rows);
}

// A cross of the inputs, before its values are made.
struct Cross {
  int64_t num_rows() const { return std::ssize(splits) - 1; }

  std::vector<Feature> features;
  // The row splits of the result.
  Dims splits;
};

absl::StatusOr<Cross> ReadCross(const InputLayout& layout, const KernelContext& context) {
  Cross cross;
  int ragged = 0;
  int sparse = 2 * layout.num_ragged;
  int dense = sparse + 3 * layout.num_sparse;
  for (const char kind : layout.order) {
    Feature& feature = cross.features.emplace_back();
    if (kind == 'R') {
      feature.values = context.input(ragged);
      ASSIGN_OR_RETURN(feature.splits, ReadRowSplits(context.input(layout.num_ragged + ragged++),
                                                     feature.values.size()));
    } else if (kind == 'S') {
      feature.is_sparse = true;
      feature.values = context.input(sparse + layout.num_sparse);
      const int64_t num_rows = context.input(sparse + 2 * layout.num_sparse).data<int64_t>()[0];
      ASSIGN_OR_RETURN(feature.splits, SparseSplits(context, context.input(sparse++), num_rows));
    } else {
      feature.values = context.input(dense++);
      ASSIGN_OR_RETURN(feature.splits,
                       UniformSplits(context, feature.values.dim(0), feature.values.dim(1)));
    }
    const int64_t num_splits = std::ssize(cross.features[0].splits);
    if (std::ssize(feature.splits) != num_splits) {
      return InvalidArgument("the inputs have different numbers of rows: ", num_splits - 1, " and ",
                             feature.splits.size() - 1);
    }
    RETURN_IF_ERROR(context.RequireMemory(num_splits, (layout.order.size() + 1) * sizeof(int64_t)));
  }
  cross.splits.assign(cross.features.empty() ? 1 : cross.features[0].splits.size(), 0);
  for (int64_t row = 0; row < cross.num_rows(); ++row) {
    PollInterrupt();
    int64_t count = 1;
    for (const Feature& feature : cross.features)
      count = SaturatingMultiply(count, feature.Length(row));
    cross.splits[row + 1] = SaturatingAdd(cross.splits[row], count);
  }
  return cross;
}

// Calls `visit` with the place of each combination in the result, and the place of each
// feature's value in it. The last feature varies fastest.
void ForEachCombination(const KernelContext& context, const Cross& cross,
                        absl::FunctionRef<void(int64_t, const Dims&)> visit) {
  if (cross.splits.back() == 0) return;
  constexpr int64_t kCostOfValue = 20;
  const int64_t count = std::ssize(cross.features);
  const int64_t cost = kCostOfValue * count * CeilDiv(cross.splits.back(), cross.num_rows());
  context.ParallelFor(cross.num_rows(), cost, [&](int64_t begin, int64_t end) {
    Dims choice(count);
    for (int64_t row = begin; row < end; ++row) {
      for (int64_t i = 0; i < count; ++i) choice[i] = cross.features[i].splits[row];
      for (int64_t place = cross.splits[row]; place < cross.splits[row + 1]; ++place) {
        PollInterrupt(kCostOfValue * count);
        visit(place, choice);
        for (int64_t i = count - 1; i >= 0 && ++choice[i] == cross.features[i].splits[row + 1]; --i)
          choice[i] = cross.features[i].splits[row];
      }
    }
  });
}

absl::Status OutputJoined(KernelContext& context, int output, const Cross& cross,
                          std::string_view separator) {
  RETURN_IF_ERROR(context.AllocateOutput(output, {cross.splits.back()}));
  const auto text_of = [&](size_t i, int64_t value, std::string& digits) -> const std::string& {
    const Feature& feature = cross.features[i];
    if (feature.has_text()) return feature.values.data<std::string>()[value];
    return digits = absl::StrCat(feature.values.data<int64_t>()[value]);
  };
  // A value appears once for each combination of the other features' values in its row.
  int64_t bytes = 0;
  std::string digits;
  for (int64_t row = 0; row < cross.num_rows(); ++row) {
    PollInterrupt();
    const int64_t count = cross.splits[row + 1] - cross.splits[row];
    for (size_t i = 0; count > 0 && i < cross.features.size(); ++i) {
      const Feature& feature = cross.features[i];
      for (int64_t value = feature.splits[row]; value < feature.splits[row + 1]; ++value) {
        PollInterrupt();
        const int64_t length = std::ssize(text_of(i, value, digits)) + std::ssize(separator);
        bytes = SaturatingAdd(bytes, SaturatingMultiply(count / feature.Length(row), length));
      }
    }
  }
  // Strings that grow take up to twice their length.
  RETURN_IF_ERROR(context.RequireMemory(bytes, 2));
  auto* joined = context.output(output).mutable_data<std::string>();
  ForEachCombination(context, cross, [&](int64_t place, const Dims& choice) {
    std::string number;
    for (size_t i = 0; i < choice.size(); ++i) {
      if (i > 0) joined[place] += separator;
      joined[place] += text_of(i, choice[i], number);
    }
    PollInterrupt(std::ssize(joined[place]));
  });
  return absl::OkStatus();
}

// TensorFlow's FingerprintCat64. Trained models depend on its values.
uint64_t CombineHashes(uint64_t first, uint64_t second) {
  return MurmurFinish(MurmurAbsorb(first ^ kMurmurMultiplier, second));
}

struct HashParams {
  // If this is zero or less, the largest int64_t is used.
  int64_t num_buckets = 0;
  // Without a seed, a combination's hash starts as that of its first value.
  std::optional<uint64_t> seed;
};

absl::Status OutputHashed(KernelContext& context, int output, const Cross& cross,
                          const HashParams& hashing,
                          absl::FunctionRef<uint64_t(const Feature&, int64_t)> hash_of) {
  RETURN_IF_ERROR(context.AllocateOutput(output, {cross.splits.back()}));
  std::vector<Tensor> hashes;
  for (const Feature& feature : cross.features) {
    ASSIGN_OR_RETURN(hashes.emplace_back(),
                     context.Allocate(DType::kUInt64, feature.values.shape()));
    for (int64_t value = 0; value < feature.values.size(); ++value) {
      PollInterrupt();
      hashes.back().mutable_data<uint64_t>()[value] = hash_of(feature, value);
    }
  }
  const uint64_t num_buckets =
      hashing.num_buckets > 0 ? hashing.num_buckets : std::numeric_limits<int64_t>::max();
  auto* buckets = context.output(output).mutable_data<int64_t>();
  ForEachCombination(context, cross, [&](int64_t place, const Dims& choice) {
    uint64_t hash = hashes[0].data<uint64_t>()[choice[0]];
    if (hashing.seed) hash = CombineHashes(*hashing.seed, hash);
    for (size_t i = 1; i < choice.size(); ++i)
      hash = CombineHashes(hash, hashes[i].data<uint64_t>()[choice[i]]);
    buckets[place] = static_cast<int64_t>(hash % num_buckets);
  });
  return absl::OkStatus();
}

// An integer is its own hash.
uint64_t PlainHash(const Feature& feature, int64_t value) {
  return feature.has_text() ? Fingerprint64(feature.values.data<std::string>()[value])
                            : feature.values.data<int64_t>()[value];
}

absl::Status OutputSparseLayout(KernelContext& context, const Cross& cross) {
  return OutputSparseRows(context, /*indices_output=*/0, /*shape_output=*/2, cross.splits);
}

InputLayout LayoutOf(const OpContext& op) {
  const Attrs& attrs = op.attrs();
  if (attrs.Has("input_order")) {
    return {.order = attrs.String("input_order"),
            .num_ragged = static_cast<int>(attrs.Types("ragged_values_types").size()),
            .num_sparse = static_cast<int>(attrs.Int("Nsparse"))};
  }
  const int num_sparse = static_cast<int>(attrs.Int("N"));
  return {
      .order = std::string(num_sparse, 'S') + std::string(attrs.Types("dense_types").size(), 'D'),
      .num_sparse = num_sparse};
}

struct CrossParams {
  InputLayout layout;
  HashParams hashing;
};

// The output's dtype says whether to hash; `hashed_output` only repeats it.
absl::Status OutputValues(const CrossParams& params, KernelContext& context, int output,
                          const Cross& cross) {
  if (context.output_dtype(output) == DType::kString)
    return OutputJoined(context, output, cross, "_X_");
  return OutputHashed(context, output, cross, params.hashing, PlainHash);
}

absl::Status SparseCross(const CrossParams& params, KernelContext& context) {
  ASSIGN_OR_RETURN(const Cross cross, ReadCross(params.layout, context));
  RETURN_IF_ERROR(OutputSparseLayout(context, cross));
  return OutputValues(params, context, 1, cross);
}

absl::Status RaggedCross(const CrossParams& params, KernelContext& context) {
  ASSIGN_OR_RETURN(const Cross cross, ReadCross(params.layout, context));
  RETURN_IF_ERROR(OutputIntegers(context, 1, cross.splits));
  return OutputValues(params, context, 0, cross);
}

template <absl::Status (*Run)(const CrossParams&, KernelContext&)>
absl::StatusOr<Kernel> MakeCross(const OpContext& op) {
  const HashParams hashing{.num_buckets = op.attrs().Int("num_buckets"),
                           .seed = static_cast<uint64_t>(op.attrs().Int("hash_key"))};
  return MakeKernel(Run, {.layout = LayoutOf(op), .hashing = hashing});
}

absl::Status CrossWithSeparator(const InputLayout& layout, KernelContext& context) {
  ASSIGN_OR_RETURN(const Cross cross, ReadCross(layout, context));
  RETURN_IF_ERROR(OutputSparseLayout(context, cross));
  return OutputJoined(context, 1, cross, context.inputs().back()->scalar<std::string>());
}

absl::Status CrossWithSalt(const InputLayout& layout, KernelContext& context) {
  const std::span<const Tensor* const> options = context.inputs().last(3);
  const HashParams hashing{.num_buckets = options[0]->scalar<int64_t>()};
  const bool is_strong = options[1]->scalar<bool>();
  const std::span<const uint64_t> salt = options[2]->values<uint64_t>();
  ASSIGN_OR_RETURN(const Cross cross, ReadCross(layout, context));
  RETURN_IF_ERROR(OutputSparseLayout(context, cross));
  return OutputHashed(context, 1, cross, hashing, [&](const Feature& feature, int64_t value) {
    if (!is_strong && !feature.is_sparse) return PlainHash(feature, value);
    // TensorFlow hashes only the low four bytes of an integer.
    const std::string_view bytes = feature.has_text()
                                       ? feature.values.data<std::string>()[value]
                                       : feature.values.bytes().substr(value * sizeof(int64_t), 4);
    return is_strong ? SipHash24(salt[0], salt[1], bytes) : Fingerprint64(bytes);
  });
}

template <absl::Status (*Run)(const InputLayout&, KernelContext&)>
absl::StatusOr<Kernel> MakeWithLayout(const OpContext& op) {
  return MakeKernel(Run, LayoutOf(op));
}

}  // namespace

void AddFeatureCrossKernels(KernelRegistry& kernels) {
  kernels.Add("SparseCross", MakeCross<SparseCross>);
  kernels.Add("SparseCrossV2", MakeWithLayout<CrossWithSeparator>);
  kernels.Add("SparseCrossHashed", MakeWithLayout<CrossWithSalt>);
  kernels.Add("RaggedCross", MakeCross<RaggedCross>);
}

}  // namespace partita
