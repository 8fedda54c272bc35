#ifndef PARTITA_SERVER_NET_DRAIN_H_
#define PARTITA_SERVER_NET_DRAIN_H_

#include <atomic>
#include <chrono>
#include <memory>

#include "server/net/weak_set.h"

namespace partita {

// Coordinates the graceful shutdown of some ports' connections and streams, so that no request is
// lost. A request could be in flight just as the server closes its connection, so clients are asked
// to close theirs, and the server closes only those that stay silent. Thread-safe.
class Drain {
 public:
  using Clock = std::chrono::steady_clock;

  // A client that has been silent for this long is taken to have no request on its way. The
  // shipped nginx.conf drops its idle HTTP connections sooner.
  static constexpr std::chrono::milliseconds kQuietTime{1500};

  // A connection or a stream. Only the thread that stops the server calls these methods, and they
  // must not block.
  class Member {
   public:
    virtual ~Member() = default;

    // The server polls this while it stops. The member does what it can to end, and returns whether
    // the server could exit now. `is_late` tells a stream to start no more calls.
    virtual bool TryFinish(bool is_late) = 0;
    // Runs just before all sockets are shut down.
    virtual void Close() {}
  };

  void Add(std::weak_ptr<Member> member) { members_.Add(std::move(member)); }
  bool has_begun() const { return has_begun_; }

  // These two pass the call on to every member.
  bool TryFinish(bool is_late) {
    has_begun_ = true;
    bool is_finished = true;
    for (const std::shared_ptr<Member>& member : members_.Live())
      is_finished &= member->TryFinish(is_late);
    return is_finished;
  }

  void Close() {
    for (const std::shared_ptr<Member>& member : members_.Live()) member->Close();
  }

 private:
  WeakSet<Member> members_;
  std::atomic<bool> has_begun_ = false;
};

}  // namespace partita

#endif  // PARTITA_SERVER_NET_DRAIN_H_
