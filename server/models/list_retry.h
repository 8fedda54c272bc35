#ifndef PARTITA_SERVER_MODELS_LIST_RETRY_H_
#define PARTITA_SERVER_MODELS_LIST_RETRY_H_

#include <chrono>
#include <map>
#include <string>

#include "server/models/config/model_list.h"
#include "server/models/model_version.h"

namespace partita {

// Decides when to retry a list of models that no caller is waiting for, such as that of a polled
// configuration file. A refused list is tried again once the files of its models have changed and
// then stayed the same for one poll, and also as the RetryPolicy says.
class ListRetry {
 public:
  // `changed` has the models that the list adds or changes.
  bool IsDue(const ModelConfigs& changed);
  // Records the outcome of the attempt that was due. Returns true if it is an error that differs
  // from the last attempt's, and so should be logged.
  bool RecordOutcome(const absl::Status& outcome, const RetryPolicy& policy);

  const absl::Status& refusal() const { return refusal_; }

 private:
  // Keyed by the path of a version's folder.
  using Stamps = std::map<std::string, FolderStamp>;

  absl::Status refusal_;
  ModelConfigs tried_;
  Stamps tried_stamps_;
  Stamps seen_stamps_;
  int failures_ = 0;
  std::chrono::steady_clock::time_point due_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_LIST_RETRY_H_
