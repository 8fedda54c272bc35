#ifndef PARTITA_SERVER_NET_POLLER_H_
#define PARTITA_SERVER_NET_POLLER_H_

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "formats/io/descriptor.h"

namespace partita {

using Task = absl::AnyInvocable<void()>;

// Wraps epoll: it holds tasks until their socket is ready or their timer expires. Any number of
// threads may wait. An event wakes the one that began to wait last, whose caches are warmest.
// Thread-safe.
class Poller {
 public:
  // Nanoseconds on the monotonic clock, and a serial number.
  using TimerId = std::pair<int64_t, int64_t>;

  static absl::StatusOr<std::unique_ptr<Poller>> Create();

  // A socket may have one task of each kind, and must stay open while it has any. A task is
  // also due once the socket is shut down, and may be due early.
  void WhenReadable(int socket, Task task);
  void WhenWritable(int socket, Task task);
  bool has_socket_tasks() const;
  // Shuts down every socket that has a task, now or later.
  void ShutDownSockets();

  TimerId After(std::chrono::nanoseconds delay, Task task);
  // Returns false if the timer has expired already.
  bool Cancel(TimerId timer);

  // Blocks for an event, and appends the tasks that are due. Returns whether it consumed a Wake.
  bool Wait(std::vector<Task>& due);
  // Ends one Wait, now or when the next begins.
  void Wake();

 private:
  struct SocketTasks {
    Task reader;
    Task writer;
  };

  Poller() = default;

  // These three require `mutex_`.
  void Arm(int socket, SocketTasks& tasks);
  TimerId AddTimer(std::chrono::nanoseconds delay, Task task);
  void SetAlarm(int64_t nanos);

  void TakeSocketTasks(int socket, uint32_t events, std::vector<Task>& due);
  void TakeTimers(std::vector<Task>& due);

  Descriptor epoll_;
  Descriptor wake_;
  Descriptor alarm_;

  mutable std::mutex mutex_;
  absl::flat_hash_map<int, SocketTasks> sockets_;
  bool is_shut_down_ = false;
  std::map<TimerId, Task> timers_;
  int64_t timer_count_ = 0;
  // When the timerfd expires, or zero. Most timers are cancelled, so cancelling one does not move
  // it.
  int64_t alarm_nanos_ = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_NET_POLLER_H_
