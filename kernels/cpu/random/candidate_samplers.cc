// Kernels for the CandidateSampler ops and ComputeAccidentalHits.

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <numeric>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "formats/io/file.h"
#include "kernels/cpu/common/clamped_cast.h"
#include "kernels/cpu/common/rows.h"
#include "kernels/cpu/random/random_source.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// The most memory that an entry of a hash table, or a class of a unigram table, takes.
constexpr int64_t kBytesPerClass = 48;

// A distribution over the classes in [0, range).
class ClassDistribution {
 public:
  explicit ClassDistribution(int64_t range) : range_(range) {}
  virtual ~ClassDistribution() = default;

  int64_t range() const { return range_; }
  virtual int64_t Draw(RandomWords& words) const = 0;
  virtual float Probability(int64_t id) const = 0;

 private:
  int64_t range_;
};

class UniformClasses final : public ClassDistribution {
 public:
  using ClassDistribution::ClassDistribution;

  int64_t Draw(RandomWords& words) const override { return words.Below<uint64_t>(range()); }
  float Probability(int64_t /*id*/) const override { return 1.0 / range(); }
};

class LogUniformClasses final : public ClassDistribution {
 public:
  using ClassDistribution::ClassDistribution;

  int64_t Draw(RandomWords& words) const override {
    return (ClampedCast<int64_t>(std::exp(words.Uniform<double>() * log_range_)) - 1) % range();
  }
  float Probability(int64_t id) const override {
    return std::log((id + 2.0) / (id + 1.0)) / log_range_;
  }

 private:
  double log_range_ = std::log1p(range());
};

// Walker's alias method: each class has a column, of which it may give a part to one other.
class WeightedClasses final : public ClassDistribution {
 public:
  explicit WeightedClasses(std::vector<float> weights)
      : ClassDistribution(std::ssize(weights)), weights_(std::move(weights)), columns_(range()) {
    const double total = std::accumulate(weights_.begin(), weights_.end(), 0.0);
    std::vector<double> shares(range());
    std::vector<int64_t> short_ids;
    std::vector<int64_t> tall_ids;
    const auto file = [&](int64_t id) { (shares[id] < 1 ? short_ids : tall_ids).push_back(id); };
    for (int64_t id = 0; id < range(); ++id) {
      PollInterrupt();
      shares[id] = weights_[id] * static_cast<float>(range()) / total;
      file(id);
    }
    while (!short_ids.empty() && !tall_ids.empty()) {
      PollInterrupt();
      const int64_t short_id = short_ids.back();
      const int64_t tall_id = tall_ids.back();
      short_ids.pop_back();
      tall_ids.pop_back();
      columns_[short_id] = {static_cast<float>(shares[short_id]), tall_id};
      shares[tall_id] -= 1 - shares[short_id];
      file(tall_id);
    }
  }

  int64_t Draw(RandomWords& words) const override {
    const auto height = words.Uniform<float>();
    const int64_t id = words.Below<uint32_t>(range());
    return height < columns_[id].own_share ? id : columns_[id].alias;
  }
  float Probability(int64_t id) const override { return weights_[id] / total_; }

 private:
  struct Column {
    float own_share = 1;
    int64_t alias = 0;
  };

  std::vector<float> weights_;
  std::vector<Column> columns_;
  float total_ = std::accumulate(weights_.begin(), weights_.end(), 0.0F);
};

struct SamplerParams {
  RandomSource source;
  bool is_unique = false;
};

// Fills `ids` with distinct classes, and returns how many draws that took.
absl::StatusOr<int64_t> DrawUnique(const ClassDistribution& classes, RandomWords& words,
                                   std::span<int64_t> ids, const KernelContext& context) {
  const int64_t most_draws = (1 << 24) + 1024 * std::ssize(ids);
  RETURN_IF_ERROR(context.RequireMemory(std::ssize(ids), kBytesPerClass));
  absl::flat_hash_set<int64_t> seen(ids.size());
  int64_t draws = 0;
  for (; seen.size() < ids.size(); ++draws) {
    if (draws == most_draws)
      return InvalidArgument("fewer than ", ids.size(), " classes are likely enough to be drawn");
    PollInterrupt();
    const int64_t id = classes.Draw(words);
    if (seen.insert(id).second) ids[seen.size() - 1] = id;
  }
  return draws;
}

absl::Status Sample(const SamplerParams& params, const ClassDistribution& classes,
                    KernelContext& context) {
  constexpr int64_t kWordsPerCandidate = 2048;
  const std::span<const int64_t> true_ids = context.input(0).values<int64_t>();
  RETURN_IF_ERROR(CheckIndices("true class", true_ids, classes.range()));
  const std::span<int64_t> ids = context.output(0).mutable_values<int64_t>();
  const int64_t count = std::ssize(ids);
  ASSIGN_OR_RETURN(const Philox generator,
                   params.source.ForWords(context, kWordsPerCandidate * count));
  RandomWords words(generator);
  int64_t draws = count;
  if (params.is_unique) {
    ASSIGN_OR_RETURN(draws, DrawUnique(classes, words, ids, context));
  } else {
    for (int64_t& id : ids) {
      PollInterrupt();
      id = classes.Draw(words);
    }
  }
  // If repeats were dropped, this is the chance that any of the draws gave the class.
  const auto expected_count = [&](int64_t id) {
    PollInterrupt();
    const float chance = classes.Probability(id);
    return draws == count ? chance * count : -std::expm1(draws * std::log1p(-chance));
  };
  std::ranges::transform(true_ids, context.output(1).mutable_data<float>(), expected_count);
  std::ranges::transform(ids, context.output(2).mutable_data<float>(), expected_count);
  return absl::OkStatus();
}

absl::StatusOr<SamplerParams> SamplerParamsOf(const OpContext& op) {
  ASSIGN_OR_RETURN(RandomSource source, RandomSource::Of(op));
  return SamplerParams{std::move(source), op.attrs().Bool("unique")};
}

absl::StatusOr<Kernel> MakeSampler(const OpContext& op,
                                   std::shared_ptr<const ClassDistribution> classes) {
  ASSIGN_OR_RETURN(const SamplerParams params, SamplerParamsOf(op));
  return [params, classes = std::move(classes)](KernelContext& context) {
    return Sample(params, *classes, context);
  };
}

template <typename Kind>
absl::StatusOr<Kernel> MakeOverRange(const OpContext& op) {
  return MakeSampler(op, std::make_shared<Kind>(op.attrs().Int("range_max")));
}

// The reserved classes come first, with no weight. Only the shard's classes are kept.
absl::StatusOr<std::shared_ptr<const ClassDistribution>> UnigramClasses(
    const Attrs& attrs, std::span<const float> counts) {
  const int64_t shards = attrs.Int("num_shards");
  const int64_t shard = attrs.Int("shard");
  const int64_t reserved = attrs.Int("num_reserved_ids");
  const float distortion = attrs.Float("distortion");
  std::vector<float> weights;
  for (int64_t id = 0; id < reserved; ++id) {
    PollInterrupt();
    if (id % shards == shard) weights.push_back(0);
  }
  // TensorFlow continues the numbering from the number of reserved classes that it kept.
  int64_t id = std::ssize(weights);
  for (const float count : counts) {
    PollInterrupt();
    if (id++ % shards == shard) weights.push_back(std::pow(count, distortion));
  }
  if (std::ssize(weights) != attrs.Int("range_max") || !std::in_range<int32_t>(weights.size())) {
    return InvalidArgument("range_max is ", attrs.Int("range_max"), ", but there are ",
                           weights.size(), " weights");
  }
  return std::make_shared<WeightedClasses>(std::move(weights));
}

// Reads the counts of a vocabulary file, which are the last comma-separated field of each line.
absl::StatusOr<std::vector<float>> ReadCounts(std::string_view path, const KernelContext& context) {
  ASSIGN_OR_RETURN(const std::unique_ptr<ReadableFile> file, context.files().Open(path));
  ASSIGN_OR_RETURN(const std::string text, file->ReadAll(context.allocator().available()));
  RETURN_IF_ERROR(context.RequireMemory(std::ranges::count(text, '\n'), kBytesPerClass));
  std::vector<float> counts;
  for (const std::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    PollInterrupt();
    if (!absl::SimpleAtof(line.substr(line.rfind(',') + 1), &counts.emplace_back()))
      return InvalidArgument("entry ", counts.size(), " of vocab_file does not end with a number");
  }
  return counts;
}

absl::StatusOr<Kernel> MakeUnigram(const OpContext& op) {
  if (op.attrs().String("vocab_file").empty()) {
    ASSIGN_OR_RETURN(auto classes, UnigramClasses(op.attrs(), op.attrs().Floats("unigrams")));
    return MakeSampler(op, std::move(classes));
  }
  // Which files may be read depends on the call, so each run reads the file.
  ASSIGN_OR_RETURN(const SamplerParams params, SamplerParamsOf(op));
  return [params, attrs = op.attrs()](KernelContext& context) -> absl::Status {
    ASSIGN_OR_RETURN(const auto counts, ReadCounts(attrs.String("vocab_file"), context));
    ASSIGN_OR_RETURN(const auto classes, UnigramClasses(attrs, counts));
    return Sample(params, *classes, context);
  };
}

absl::Status SampleAll(KernelContext& context) {
  const std::span<int64_t> ids = context.output(0).mutable_values<int64_t>();
  RETURN_IF_ERROR(CheckIndices("true class", context.input(0).values<int64_t>(), std::ssize(ids)));
  std::iota(ids.begin(), ids.end(), 0);
  for (const int i : {1, 2}) std::ranges::fill(context.output(i).mutable_values<float>(), 1);
  return absl::OkStatus();
}

// A class that was sampled twice is hit at its last position.
absl::Status AccidentalHits(KernelContext& context) {
  const std::span<const int64_t> true_ids = context.input(0).values<int64_t>();
  const std::span<const int64_t> sampled = context.input(1).values<int64_t>();
  RETURN_IF_ERROR(context.RequireMemory(std::ssize(sampled), kBytesPerClass));
  absl::flat_hash_map<int64_t, int64_t> positions(sampled.size());
  for (int64_t i = 0; i < std::ssize(sampled); ++i) {
    PollInterrupt();
    positions[sampled[i]] = i;
  }
  const int64_t hits = std::ranges::count_if(true_ids, [&](int64_t id) {
    PollInterrupt();
    return positions.contains(id);
  });
  for (const int i : {0, 1, 2}) RETURN_IF_ERROR(context.AllocateOutput(i, {hits}));
  auto* rows = context.output(0).mutable_data<int32_t>();
  auto* columns = context.output(1).mutable_data<int64_t>();
  for (int64_t i = 0; i < std::ssize(true_ids); ++i) {
    PollInterrupt();
    const auto found = positions.find(true_ids[i]);
    if (found == positions.end()) continue;
    *rows++ = static_cast<int32_t>(i / context.input(0).dim(1));
    *columns++ = found->second;
  }
  std::ranges::fill(context.output(2).mutable_values<float>(),
                    std::numeric_limits<float>::lowest());
  return absl::OkStatus();
}

}  // namespace

void AddCandidateSamplersKernels(KernelRegistry& kernels) {
  kernels.Add("AllCandidateSampler", SampleAll);
  kernels.Add("UniformCandidateSampler", MakeOverRange<UniformClasses>);
  kernels.Add("LogUniformCandidateSampler", MakeOverRange<LogUniformClasses>);
  kernels.Add("FixedUnigramCandidateSampler", MakeUnigram);
  kernels.Add("ComputeAccidentalHits", AccidentalHits);
}

}  // namespace partita
