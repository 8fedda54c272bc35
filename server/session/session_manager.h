#ifndef PARTITA_SERVER_SESSION_SESSION_MANAGER_H_
#define PARTITA_SERVER_SESSION_SESSION_MANAGER_H_

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "server/session/session.h"

namespace partita {

// The open TensorFlow sessions. Thread-safe.
class SessionManager {
 public:
  struct Opened {
    std::string handle;
    int64_t graph_version = 0;
  };

  explicit SessionManager(Runtime& runtime) : runtime_(runtime) {}

  absl::StatusOr<Opened> Open(ImportedGraph graph, const SessionOptions& options);
  // ABORTED if there is none, which TensorFlow's clients take as a cue to reconnect.
  absl::StatusOr<std::shared_ptr<Session>> Find(std::string_view handle) const;
  // Cancels the session's calls.
  absl::Status Close(std::string_view handle);

  // Closes every session, as TensorFlow does, and empties those containers, or
  // the default one if none is named.
  absl::Status Reset(std::vector<std::string> containers, const CallContext& context);

 private:
  Runtime& runtime_;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Session>, std::less<>> sessions_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_SESSION_SESSION_MANAGER_H_
