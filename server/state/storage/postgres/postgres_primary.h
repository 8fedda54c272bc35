#ifndef PARTITA_SERVER_STATE_STORAGE_POSTGRES_POSTGRES_PRIMARY_H_
#define PARTITA_SERVER_STATE_STORAGE_POSTGRES_POSTGRES_PRIMARY_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include "server/state/storage/postgres/postgres_url.h"

namespace partita::postgres {

// The server that takes writes, as the connections to one URL have found it. It keeps them all on
// one server: an idle connection could not tell by itself that its server has been replaced.
// Thread-safe.
class Primary {
 public:
  struct Spare {
    std::unique_ptr<pg_conn, Closer> connection;
    int64_t generation = 0;
  };

  // A connection that was opened in an earlier generation must be opened again.
  int64_t generation() const { return generation_; }
  // The place in the URL of the host to try first, modulo the number of hosts.
  size_t first_host() const;

  // Records that a connection has reached a writable server, and returns its generation. The start
  // time tells that server from others that have been behind the same host.
  int64_t NoteFound(size_t host, int64_t start_time);
  // The server of a connection of that generation has gone silent, or has become read-only.
  void NoteLost(int64_t generation);

  // Idle connections to a pooler are shared, and all but a few are closed, since in session mode
  // each fills a place in its pool.
  void KeepSpare(Spare spare);
  // Its connection is null if there is none.
  Spare TakeSpare();

 private:
  // Needs the mutex.
  void StartGeneration();

  mutable std::mutex mutex_;
  std::atomic<int64_t> generation_ = 1;
  size_t host_ = 0;
  int64_t start_time_ = 0;
  bool is_doubted_ = false;
  // The spares are all of the current generation. With its heartbeat's, a replica then has four
  // idle connections, so three replicas and a new one fit in PgBouncer's default pool of 20.
  std::array<Spare, 3> spares_;
  size_t spare_count_ = 0;
};

}  // namespace partita::postgres

#endif  // PARTITA_SERVER_STATE_STORAGE_POSTGRES_POSTGRES_PRIMARY_H_
