#ifndef PARTITA_SERVER_SESSION_SESSION_TABLE_H_
#define PARTITA_SERVER_SESSION_SESSION_TABLE_H_

#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "kernels/framework/cancellation.h"
#include "server/session/client_connection.h"
#include "tensor/errors.h"

namespace partita {

inline constexpr std::string_view kAffinityAdvice =
    "TensorFlow's sessions and eager contexts need connection affinity: the proxy must send all of "
    "a client's requests to one replica";

struct SessionLimits {
  // The most that each owner may have open.
  int max_sessions = 1024;
  // A session that nobody has used for this long is closed. Zero means never.
  std::chrono::milliseconds idle_timeout = std::chrono::hours(24);
  // Called after idle sessions have been closed.
  std::function<void()> tidy = [] {};
};

// The client that opens or uses a session or an eager context.
struct SessionClient {
  std::string_view owner;
  // Null for a caller within the process, which counts as connected for good.
  ClientConnection* connection = nullptr;
};

// The open sessions, or the open eager contexts, by owner and name. Clients may never close them,
// so the table closes those that are idle for too long. An entry is invisible to all but its owner.
// It counts as abandoned while all the connections that have used it are closed. Closing an entry
// cancels its lifetime. This base class holds the logic of SessionTable<T>, without the type.
// Thread-safe.
class SessionTableBase {
 public:
  explicit SessionTableBase(SessionLimits limits);

  // Returns whether there was such an entry.
  bool Close(std::string_view owner, std::string_view name);
  void CloseAll(std::string_view owner);
  size_t size() const;

 protected:
  absl::Status AddUntyped(const SessionClient& session_client, std::string_view name,
                          std::shared_ptr<void> item, Cancellation& lifetime,
                          std::chrono::milliseconds timeout);
  std::shared_ptr<void> FindUntyped(const SessionClient& session_client, std::string_view name);

 private:
  using Clock = std::chrono::steady_clock;
  struct Entry;
  struct ClosedConnections;
  // Using an entry does not reorder these maps, so a key may be too early. The code that reads the
  // first entry corrects its key.
  using ByTime = std::multimap<Clock::time_point, Entry*>;
  struct Owner {
    absl::flat_hash_map<std::string, std::shared_ptr<Entry>> entries;
    // The abandoned entries, by the time of their last use.
    ByTime abandoned;
  };

  void Expire(const std::stop_token& stop);

  // These need the mutex. The caller must release it before it destroys an entry that they return.
  const std::shared_ptr<Entry>* Lookup(std::string_view owner, std::string_view name) const;
  void Attach(Entry& entry, ClientConnection* connection);
  void DetachClosedConnections();
  std::shared_ptr<Entry> Remove(Entry& entry);
  // Returns null if all of them are in use.
  static Entry* LongestIdle(ByTime& abandoned);

  const SessionLimits limits_;
  mutable std::mutex mutex_;
  std::map<std::string, Owner, std::less<>> owners_;
  ByTime by_expiry_;
  // Has a key for every connection whose closing will be reported, even if its entries are gone.
  absl::flat_hash_map<uint64_t, absl::flat_hash_set<Entry*>> by_connection_;
  const std::shared_ptr<ClosedConnections> closed_connections_;
  std::condition_variable_any changed_;
  // Closes idle entries. It starts with the first entry, and is declared last so that it stops
  // before the other members are destroyed.
  std::jthread reaper_;
};

// T must have a method lifetime() that returns its Cancellation.
template <typename T>
class SessionTable : public SessionTableBase {
 public:
  using SessionTableBase::SessionTableBase;

  // At the owner's limit, this evicts the longest idle entry among those that are abandoned and not
  // in use. A positive `timeout` may shorten the usual idle timeout.
  absl::Status Add(const SessionClient& session_client, std::string_view name,
                   std::unique_ptr<T> item, std::chrono::milliseconds timeout = {}) {
    Cancellation& lifetime = item->lifetime();
    return AddUntyped(session_client, name, std::move(item), lifetime, timeout);
  }

  // Returns null if there is no such entry. The entry counts as in use while the pointer is held.
  std::shared_ptr<T> Find(const SessionClient& session_client, std::string_view name) {
    return std::static_pointer_cast<T>(FindUntyped(session_client, name));
  }
};

}  // namespace partita

#endif  // PARTITA_SERVER_SESSION_SESSION_TABLE_H_
