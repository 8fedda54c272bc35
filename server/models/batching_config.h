#ifndef PARTITA_SERVER_MODELS_BATCHING_CONFIG_H_
#define PARTITA_SERVER_MODELS_BATCHING_CONFIG_H_

#include <string>

#include "server/models/batcher.h"
#include "server/models/model_config.h"

namespace partita {

// What the file does not set is as in `defaults`.
absl::StatusOr<BatchingOptions> ReadBatchingFile(const std::string& path, BatchingOptions defaults,
                                                 const Warn& warn);

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_BATCHING_CONFIG_H_
