#include "formats/records/summary_proto.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <vector>

#include "absl/base/no_destructor.h"
#include "compat/summary.pb.h"
#include "formats/io/bounded_parse.h"
#include "formats/tensor/tensor_proto.h"
#include "tensor/errors.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

constexpr double kLargest = std::numeric_limits<double>::max();

// TensorFlow's buckets grow by a tenth each, away from zero in both directions.
std::vector<double> MakeBucketLimits() {
  std::vector<double> limits = {-kLargest, 0, kLargest};
  double limit = 1e-12;
  while (limit < 1e20) {
    limits.insert(limits.end(), {-limit, limit});
    limit *= 1.1;
  }
  std::ranges::sort(limits);
  return limits;
}

tensorflow::Summary::Value& AddValue(tensorflow::Summary& summary, std::string_view tag) {
  tensorflow::Summary::Value& value = *summary.add_value();
  value.set_tag(tag);
  return value;
}

}  // namespace

std::string ScalarSummary(std::span<const std::string> tags, std::span<const double> values) {
  tensorflow::Summary summary;
  for (size_t i = 0; i < tags.size(); ++i) {
    PollInterrupt();
    AddValue(summary, tags[i]).set_simple_value(static_cast<float>(values[i]));
  }
  return summary.SerializeAsString();
}

absl::StatusOr<std::string> HistogramSummary(std::string_view tag, std::span<const double> values) {
  static const absl::NoDestructor<std::vector<double>> kLimits(MakeBucketLimits());
  tensorflow::Summary summary;
  tensorflow::HistogramProto& histogram = *AddValue(summary, tag).mutable_histo();
  histogram.set_min(kLargest);
  histogram.set_max(-kLargest);
  histogram.set_num(static_cast<double>(values.size()));
  std::vector<double> counts(kLimits->size());
  for (const double value : values) {
    PollInterrupt();
    if (!std::isfinite(value)) return InvalidArgument("histogram '", tag, "' was given ", value);
    counts[std::upper_bound(kLimits->begin(), kLimits->end() - 1, value) - kLimits->begin()] += 1;
    histogram.set_min(std::min(histogram.min(), value));
    histogram.set_max(std::max(histogram.max(), value));
    histogram.set_sum(histogram.sum() + value);
    histogram.set_sum_squares(histogram.sum_squares() + value * value);
  }
  for (size_t i = 0; i < counts.size(); ++i) {
    // A run of empty buckets is stored as its last.
    if (counts[i] == 0 && i + 1 < counts.size() && counts[i + 1] == 0) continue;
    histogram.add_bucket_limit((*kLimits)[i]);
    histogram.add_bucket(counts[i]);
  }
  return summary.SerializeAsString();
}

absl::StatusOr<std::string> TensorSummary(std::string_view tag, const Tensor& tensor,
                                          std::string_view metadata) {
  tensorflow::Summary summary;
  tensorflow::Summary::Value& value = AddValue(summary, tag);
  value.set_metadata(metadata);
  tensorflow::TensorProto& proto = *value.mutable_tensor();
  // TensorFlow's Python cannot read strings from tensor_content.
  RETURN_IF_ERROR(tensor.dtype() == DType::kString ? EncodeTypedTensor(tensor, proto)
                                                   : EncodeTensor(tensor, proto));
  return summary.SerializeAsString();
}

absl::StatusOr<std::string> MergeSummaries(std::span<const std::string_view> summaries) {
  std::set<std::string> tags;
  std::string merged;
  for (const std::string_view bytes : summaries) {
    tensorflow::Summary summary;
    RETURN_IF_ERROR(ParseBounded(bytes, summary, "an input is not a Summary"));
    for (const tensorflow::Summary::Value& value : summary.value()) {
      if (!value.tag().empty() && !tags.emplace(value.tag()).second)
        return InvalidArgument("two summaries have the tag '", value.tag(), "'");
    }
    // Messages that follow each other read as one.
    merged += bytes;
  }
  return merged;
}

}  // namespace partita
