#ifndef PARTITA_CLIENT_CPP_INTERNAL_UNNAMED_RESOURCES_H_
#define PARTITA_CLIENT_CPP_INTERNAL_UNNAMED_RESOURCES_H_

#include <cstdint>
#include <mutex>
#include <set>
#include <stop_token>
#include <string>
#include <thread>

#include "absl/status/status.h"

namespace partita {
class Connection;
}  // namespace partita

namespace partita::client::internal {

// The unnamed variables and tables that one client owns in a container, and deletes when it ends.
//
// A client that is killed cannot delete them, so the next client does. Each is named
// `unnamed_CLIENT_TIME_NUMBER`, and a long-running client writes a heartbeat time to the variable
// `unnamed_CLIENT`. If none of those times is from the last day, the resources are abandoned.
// Thread-safe.
class UnnamedResources {
 public:
  // The connection must outlive this object.
  UnnamedResources(const Connection& connection, std::string container);
  ~UnnamedResources();

  std::string NewName();
  void Release(const std::string& name);

 private:
  void KeepAlive(const std::stop_token& stop);
  absl::Status DeleteAbandoned() const;
  absl::Status StoreTime() const;
  void Delete(const std::string& name) const;

  const Connection& connection_;
  const std::string container_;
  // The name of the heartbeat variable, `unnamed_CLIENT`.
  const std::string owner_;

  std::mutex mutex_;
  std::set<std::string> names_;
  int64_t count_ = 0;
  // Runs KeepAlive. It starts when the first name is handed out.
  std::jthread thread_;
};

}  // namespace partita::client::internal

#endif  // PARTITA_CLIENT_CPP_INTERNAL_UNNAMED_RESOURCES_H_
