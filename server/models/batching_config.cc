#include "server/models/batching_config.h"

#include <algorithm>

#include "server/models/model_files.h"
#include "serving/config.pb.h"

namespace partita {

namespace serving = tensorflow::serving;

absl::StatusOr<BatchingOptions> ReadBatchingFile(const std::string& path, BatchingOptions defaults,
                                                 const Warn& warn) {
  serving::BatchingParameters proto;
  RETURN_IF_ERROR(ReadConfigFile(path, proto));
  BatchingOptions options = std::move(defaults);
  if (proto.has_max_batch_size()) options.max_size = proto.max_batch_size().value();
  if (proto.enable_large_batch_splitting().value() && proto.has_max_execution_batch_size())
    options.max_size = proto.max_execution_batch_size().value();
  if (proto.has_batch_timeout_micros())
    options.timeout = std::chrono::microseconds(proto.batch_timeout_micros().value());
  if (proto.has_max_enqueued_batches())
    options.max_waiting_batches = proto.max_enqueued_batches().value();
  if (proto.has_num_batch_threads())
    options.max_running_batches = proto.num_batch_threads().value();
  options.sizes.assign(proto.allowed_batch_sizes().begin(), proto.allowed_batch_sizes().end());
  if (std::min({options.max_size, options.max_waiting_batches, options.max_running_batches}) < 1)
    return InvalidArgument(path, ": sizes and counts must be at least 1");
  if (options.timeout.count() < 0 || options.timeout > std::chrono::hours(24))
    return InvalidArgument(path, ": batch_timeout_micros must be from 0 to a day");
  if (!std::ranges::is_sorted(options.sizes) || (!options.sizes.empty() && options.sizes[0] < 1))
    return InvalidArgument(path, ": allowed_batch_sizes must be positive and ascending");
  if (proto.pad_variable_length_inputs()) {
    warn(absl::StrCat(path,
                      ": pad_variable_length_inputs is ignored, since padding can change an "
                      "answer; requests are grouped by shape"));
  }
  return options;
}

}  // namespace partita
