#ifndef PARTITA_SERVER_MODELS_SERVABLE_BATCHING_CONFIG_H_
#define PARTITA_SERVER_MODELS_SERVABLE_BATCHING_CONFIG_H_

#include <string>

#include "server/models/config/model_config.h"
#include "server/models/servable/batcher.h"

namespace partita {

// Which of a file's parameters to use. As in TensorFlow Serving, the number of threads is always
// the daemon's, while each version may have its own queue parameters.
enum class BatchingPart : uint8_t { kAll, kThreads, kQueue };

// Reads a BatchingParameters message in text format. What the file does not set is as in
// `defaults`.
absl::StatusOr<BatchingOptions> ReadBatchingFile(const std::string& path, BatchingOptions defaults,
                                                 const Warn& warn,
                                                 BatchingPart part = BatchingPart::kAll);

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_SERVABLE_BATCHING_CONFIG_H_
