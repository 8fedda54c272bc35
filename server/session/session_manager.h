#ifndef PARTITA_SERVER_SESSION_SESSION_MANAGER_H_
#define PARTITA_SERVER_SESSION_SESSION_MANAGER_H_

#include <memory>
#include <string>
#include <vector>

#include "server/session/session.h"
#include "server/session/session_table.h"

namespace partita {

// The open TensorFlow sessions. A session is invisible to all but its owner. Thread-safe.
class SessionManager {
 public:
  struct Opened {
    std::string handle;
    int64_t graph_version = 0;
  };

  explicit SessionManager(Runtime& runtime, SessionLimits limits = {})
      : runtime_(runtime), sessions_(std::move(limits)) {}

  absl::StatusOr<Opened> Open(ImportedGraph graph, const SessionOptions& options,
                              ClientConnection* connection = nullptr);
  // Fails with ABORTED if there is no such session, which TensorFlow's clients take as a cue to
  // reconnect. The session is not idle while the pointer is held.
  absl::StatusOr<std::shared_ptr<Session>> Find(std::string_view handle,
                                                const SessionClient& session_client = {});
  // Closes the session, and cancels its running calls.
  absl::Status Close(std::string_view handle, std::string_view owner = "");

  // Closes all of the owner's sessions, as TensorFlow does, and empties those containers, or the
  // default one if none is named.
  absl::Status Reset(std::vector<std::string> containers, const CallContext& context,
                     std::string_view owner = "");

  size_t size() const { return sessions_.size(); }

 private:
  Runtime& runtime_;
  SessionTable<Session> sessions_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_SESSION_SESSION_MANAGER_H_
