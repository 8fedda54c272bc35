#ifndef PARTITA_SERVER_DEVICE_WORKER_H_
#define PARTITA_SERVER_DEVICE_WORKER_H_

#include <sys/eventfd.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>

#include "formats/io/descriptor.h"

namespace partita {

// A background thread that runs one task repeatedly, and sleeps between runs. Wake is thread-safe.
class Worker {
 public:
  // Returned by the task, which runs again after this time, once the descriptor is readable, or
  // when the worker is woken.
  struct Rest {
    std::chrono::milliseconds time;
    int descriptor = -1;
  };

  // As the time of a Rest, sets no timeout.
  static constexpr std::chrono::milliseconds kForever = std::chrono::milliseconds::max();

  Worker() = default;
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { Stop(); }

  void Start(const char* name, std::function<Rest()> task);
  void Wake() const { eventfd_write(wake_.get(), 1); }
  void Stop();

 private:
  const Descriptor wake_{eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};
  std::atomic<bool> is_stopping_ = false;
  std::thread thread_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_DEVICE_WORKER_H_
