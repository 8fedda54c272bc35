#ifndef PARTITA_SERVER_MODELS_LIST_RETRY_H_
#define PARTITA_SERVER_MODELS_LIST_RETRY_H_

#include <chrono>
#include <map>
#include <string>

#include "server/models/config/model_list.h"
#include "server/models/model_version.h"

namespace partita {

// Paces the tries at a list that no caller is waiting for, such as a polled file's. One that was
// refused is tried again once the files of its models have changed and are still, and as the policy
// says.
class ListRetry {
 public:
  // `changed` has the models that the list adds or changes.
  bool IsDue(const ModelConfigs& changed);
  // Of the try that was due. True if it is a refusal that the last try did not give.
  bool RecordOutcome(const absl::Status& outcome, const RetryPolicy& policy);

  const absl::Status& refusal() const { return refusal_; }

 private:
  // By the folders of versions.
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
