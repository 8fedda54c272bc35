#include "server/net/poller.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace partita {
namespace {

using std::chrono::nanoseconds;

constexpr int kMaxEventsPerWait = 32;
// Longer delays would overflow, and mean "never" anyway.
constexpr nanoseconds kMaxDelay = std::chrono::years(100);
// How often a socket is tried while the kernel has no room to watch it.
constexpr std::chrono::milliseconds kRetryPause(100);

int64_t NowNanos() {
  return nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

bool Control(const Descriptor& epoll, int operation, int descriptor, uint32_t events) {
  epoll_event event{.events = events, .data = {.fd = descriptor}};
  return epoll_ctl(epoll.get(), operation, descriptor, &event) == 0;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Poller>> Poller::Create() {
  std::unique_ptr<Poller> poller(new Poller);
  poller->epoll_ = Descriptor(epoll_create1(EPOLL_CLOEXEC));
  poller->wake_ = Descriptor(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  poller->alarm_ = Descriptor(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
  // Both are edge-triggered, and each write or expiry is a new edge, so neither is ever read.
  for (const Descriptor* source : {&poller->wake_, &poller->alarm_}) {
    if (!source->valid() ||
        !Control(poller->epoll_, EPOLL_CTL_ADD, source->get(), EPOLLIN | EPOLLET)) {
      return absl::ErrnoToStatus(errno, "cannot wait for events");
    }
  }
  return poller;
}

void Poller::WhenReadable(int socket, Task task) {
  const std::lock_guard lock(mutex_);
  SocketTasks& tasks = sockets_[socket];
  tasks.reader = std::move(task);
  Arm(socket, tasks);
}

void Poller::WhenWritable(int socket, Task task) {
  const std::lock_guard lock(mutex_);
  SocketTasks& tasks = sockets_[socket];
  tasks.writer = std::move(task);
  Arm(socket, tasks);
}

void Poller::Arm(int socket, SocketTasks& tasks) {
  if (is_shut_down_) shutdown(socket, SHUT_RDWR);
  // One shot, so that more bytes wake no second thread while the first is reading.
  uint32_t events = EPOLLONESHOT;
  if (tasks.reader) events |= EPOLLIN;
  if (tasks.writer) events |= EPOLLOUT;
  if (Control(epoll_, EPOLL_CTL_MOD, socket, events)) return;
  // The socket is not in the epoll set yet. Closing a socket removes it, so its number may be new
  // again.
  if (Control(epoll_, EPOLL_CTL_ADD, socket, events)) return;
  for (Task* task : {&tasks.reader, &tasks.writer}) {
    if (*task) AddTimer(kRetryPause, std::move(*task));
  }
  sockets_.erase(socket);
}

bool Poller::has_socket_tasks() const {
  const std::lock_guard lock(mutex_);
  return !sockets_.empty();
}

void Poller::ShutDownSockets() {
  const std::lock_guard lock(mutex_);
  is_shut_down_ = true;
  for (const auto& [socket, tasks] : sockets_) shutdown(socket, SHUT_RDWR);
}

Poller::TimerId Poller::After(nanoseconds delay, Task task) {
  const std::lock_guard lock(mutex_);
  return AddTimer(delay, std::move(task));
}

Poller::TimerId Poller::AddTimer(nanoseconds delay, Task task) {
  const int64_t nanos = NowNanos() + std::clamp(delay, nanoseconds(0), kMaxDelay).count();
  const TimerId timer(nanos, ++timer_count_);
  timers_.emplace(timer, std::move(task));
  if (alarm_nanos_ == 0 || nanos < alarm_nanos_) SetAlarm(nanos);
  return timer;
}

bool Poller::Cancel(TimerId timer) {
  std::unique_lock lock(mutex_);
  const auto cancelled = timers_.extract(timer);
  // What the task owns may cancel other timers as it is destroyed.
  lock.unlock();
  return !cancelled.empty();
}

void Poller::SetAlarm(int64_t nanos) {
  alarm_nanos_ = nanos;
  const itimerspec when{
      .it_value = {.tv_sec = nanos / std::nano::den, .tv_nsec = nanos % std::nano::den}};
  timerfd_settime(alarm_.get(), TFD_TIMER_ABSTIME, &when, nullptr);
}

bool Poller::Wait(std::vector<Task>& due) {
  std::array<epoll_event, kMaxEventsPerWait> events;
  const int count = epoll_wait(epoll_.get(), events.data(), kMaxEventsPerWait, -1);
  bool was_woken = false;
  for (int i = 0; i < count; ++i) {
    const int source = events[i].data.fd;
    if (source == wake_.get()) {
      was_woken = true;
    } else if (source == alarm_.get()) {
      TakeTimers(due);
    } else {
      TakeSocketTasks(source, events[i].events, due);
    }
  }
  return was_woken;
}

void Poller::Wake() { eventfd_write(wake_.get(), 1); }

void Poller::TakeSocketTasks(int socket, uint32_t events, std::vector<Task>& due) {
  const std::lock_guard lock(mutex_);
  const auto found = sockets_.find(socket);
  if (found == sockets_.end()) return;
  SocketTasks& tasks = found->second;
  const auto take = [&](Task& task, uint32_t wanted) {
    if (task && (events & (wanted | EPOLLERR | EPOLLHUP)) != 0)
      due.push_back(std::exchange(task, nullptr));
  };
  take(tasks.reader, EPOLLIN);
  take(tasks.writer, EPOLLOUT);
  if (tasks.reader || tasks.writer) {
    Arm(socket, tasks);
  } else {
    sockets_.erase(found);
  }
}

void Poller::TakeTimers(std::vector<Task>& due) {
  const std::lock_guard lock(mutex_);
  const int64_t now = NowNanos();
  while (!timers_.empty() && timers_.begin()->first.first <= now) {
    due.push_back(std::move(timers_.begin()->second));
    timers_.erase(timers_.begin());
  }
  SetAlarm(timers_.empty() ? 0 : timers_.begin()->first.first);
}

}  // namespace partita
