#ifndef PARTITA_SERVER_STATE_POSTGRES_PRIMARY_H_
#define PARTITA_SERVER_STATE_POSTGRES_PRIMARY_H_

#include <atomic>
#include <cstdint>
#include <mutex>

namespace partita::postgres {

// What the connections to one URL have learnt of which server takes writes. It keeps them all on
// one server: an idle connection could not tell by itself that its server has been replaced.
// Thread-safe.
class Primary {
 public:
  // A connection that was opened in an earlier generation must be opened again.
  int64_t generation() const { return generation_; }

  // The place in the URL of the host to try first, modulo the number of hosts.
  size_t first_host() const {
    const std::lock_guard lock(mutex_);
    return is_doubted_ ? host_ + 1 : host_;
  }

  // Gives the generation of a new connection. The time at which a server started tells it from
  // others that have been behind the same host.
  int64_t NoteFound(size_t host, int64_t start_time) {
    const std::lock_guard lock(mutex_);
    if (host != host_ || start_time != start_time_) ++generation_;
    host_ = host;
    start_time_ = start_time;
    is_doubted_ = false;
    return generation_;
  }

  // The server of a connection of that generation has gone silent, or has become read-only.
  void NoteLost(int64_t generation) {
    const std::lock_guard lock(mutex_);
    if (generation != generation_) return;
    ++generation_;
    is_doubted_ = true;
  }

 private:
  mutable std::mutex mutex_;
  std::atomic<int64_t> generation_ = 1;
  size_t host_ = 0;
  int64_t start_time_ = 0;
  bool is_doubted_ = false;
};

}  // namespace partita::postgres

#endif  // PARTITA_SERVER_STATE_POSTGRES_PRIMARY_H_
