// Serialised Summary messages, which TensorFlow 1 programs fetch for TensorBoard.

#ifndef PARTITA_FORMATS_RECORDS_SUMMARY_PROTO_H_
#define PARTITA_FORMATS_RECORDS_SUMMARY_PROTO_H_

#include <span>
#include <string>
#include <string_view>

#include "tensor/tensor.h"

namespace partita {

// One value for each tag.
std::string ScalarSummary(std::span<const std::string> tags, std::span<const double> values);
// Fails if a value is not finite.
absl::StatusOr<std::string> HistogramSummary(std::string_view tag, std::span<const double> values);
absl::StatusOr<std::string> TensorSummary(std::string_view tag, const Tensor& tensor,
                                          std::string_view metadata);
// Fails if two values have one tag.
absl::StatusOr<std::string> MergeSummaries(std::span<const std::string_view> summaries);

}  // namespace partita

#endif  // PARTITA_FORMATS_RECORDS_SUMMARY_PROTO_H_
