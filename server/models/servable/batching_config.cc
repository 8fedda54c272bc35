#include "server/models/servable/batching_config.h"

#include <algorithm>
#include <limits>

#include "server/models/servable/model_files.h"
#include "serving/config.pb.h"

namespace partita {
namespace {

namespace serving = tensorflow::serving;

// TensorFlow Serving's limits are unsigned, so a negative one is no limit.
int64_t LimitOf(int64_t value) { return value < 0 ? std::numeric_limits<int64_t>::max() : value; }

absl::Status DecodeQueue(const serving::BatchingParameters& proto, BatchingOptions& options) {
  if (proto.has_max_batch_size()) options.max_size = LimitOf(proto.max_batch_size().value());
  if (proto.has_max_enqueued_batches())
    options.max_waiting_batches = LimitOf(proto.max_enqueued_batches().value());
  if (options.max_size == 0 || options.max_waiting_batches == 0)
    return InvalidArgument("max_batch_size and max_enqueued_batches must be at least 1");
  if (proto.has_batch_timeout_micros()) {
    const std::chrono::microseconds timeout(proto.batch_timeout_micros().value());
    if (timeout.count() < 0) return InvalidArgument("batch_timeout_micros must be non-negative");
    // The timeout is capped so that the clock does not overflow.
    options.timeout = std::min<std::chrono::microseconds>(timeout, std::chrono::years(1));
  }
  // A batch gets the first size that holds it, so one that is out of order is never used.
  options.sizes.clear();
  for (const int64_t size : proto.allowed_batch_sizes()) {
    if (size > (options.sizes.empty() ? 0 : options.sizes.back())) options.sizes.push_back(size);
  }
  if (std::ssize(options.sizes) != proto.allowed_batch_sizes_size() &&
      *proto.allowed_batch_sizes().rbegin() != options.max_size) {
    return InvalidArgument(
        "allowed_batch_sizes must be positive and ascending, or end with max_batch_size");
  }
  if (proto.enable_large_batch_splitting().value() && proto.max_execution_batch_size().value() > 0)
    options.max_size = proto.max_execution_batch_size().value();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<BatchingOptions> ReadBatchingFile(const std::string& path, BatchingOptions defaults,
                                                 const Warn& warn, BatchingPart part) {
  serving::BatchingParameters proto;
  RETURN_IF_ERROR(ReadConfigFile(path, proto));
  BatchingOptions options = std::move(defaults);
  if (part != BatchingPart::kQueue && proto.has_num_batch_threads())
    options.max_running_batches = proto.num_batch_threads().value();
  if (options.max_running_batches < 1)
    return InvalidArgument(path, ": num_batch_threads must be at least 1");
  if (part == BatchingPart::kThreads) return options;
  RETURN_IF_ERROR(WithContext(DecodeQueue(proto, options), path));
  if (proto.pad_variable_length_inputs()) {
    warn(absl::StrCat(path,
                      ": pad_variable_length_inputs is ignored, since padding can change an "
                      "answer; requests are grouped by shape"));
  }
  return options;
}

}  // namespace partita
