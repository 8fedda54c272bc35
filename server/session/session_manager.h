#ifndef PARTITA_SERVER_SESSION_SESSION_MANAGER_H_
#define PARTITA_SERVER_SESSION_SESSION_MANAGER_H_

#include <chrono>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "server/session/session.h"

namespace partita {

struct SessionLimits {
  // For each owner.
  int max_sessions = 1024;
  // A session that nobody has used for this long is closed. Zero: never.
  std::chrono::milliseconds idle_timeout = std::chrono::hours(24);
};

// The open TensorFlow sessions. To all but its owner, a session does not exist. Thread-safe.
class SessionManager {
 public:
  struct Opened {
    std::string handle;
    int64_t graph_version = 0;
  };

  explicit SessionManager(Runtime& runtime, SessionLimits limits = {});
  ~SessionManager();

  absl::StatusOr<Opened> Open(ImportedGraph graph, const SessionOptions& options);
  // ABORTED if there is none, which TensorFlow's clients take as a cue to reconnect. The session is
  // not idle while the pointer is held.
  absl::StatusOr<std::shared_ptr<Session>> Find(std::string_view handle,
                                                std::string_view owner = "") const;
  // Cancels the session's calls.
  absl::Status Close(std::string_view handle, std::string_view owner = "");

  // Closes all of the owner's sessions, as TensorFlow does, and empties those containers, or the
  // default one if none is named.
  absl::Status Reset(std::vector<std::string> containers, const CallContext& context,
                     std::string_view owner = "");

  size_t size() const;

 private:
  using Clock = std::chrono::steady_clock;
  struct Entry;

  void CloseIf(absl::FunctionRef<bool(const Entry&)> condition);
  void ExpireSessions();

  Runtime& runtime_;
  const SessionLimits limits_;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Entry>, std::less<>> sessions_;
  bool is_stopping_ = false;
  std::condition_variable changed_;
  // Started with the first session.
  std::thread reaper_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_SESSION_SESSION_MANAGER_H_
