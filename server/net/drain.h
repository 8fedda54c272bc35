#ifndef PARTITA_SERVER_NET_DRAIN_H_
#define PARTITA_SERVER_NET_DRAIN_H_

#include <atomic>
#include <chrono>
#include <memory>

#include "server/net/weak_set.h"

namespace partita {

// The connections and streams of some ports, which a stopping server ends without losing a request.
// A request could cross the closing of a connection, so clients are asked to close theirs. Only
// those that stay silent are closed from here. Thread-safe.
class Drain {
 public:
  using Clock = std::chrono::steady_clock;

  // A client that has been silent for this long is taken to have no request on its way. The
  // shipped nginx.conf drops its idle HTTP connections sooner.
  static constexpr std::chrono::milliseconds kQuietTime{1500};

  // Only the thread that stops the server calls these, and they must not block.
  class Member {
   public:
    virtual ~Member() = default;

    // Is called again and again. Does what it can to end, and says whether the server could exit
    // now. `is_late` says that streams are to start no more calls.
    virtual bool TryFinish(bool is_late) = 0;
    // Precedes the closing of all sockets.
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
