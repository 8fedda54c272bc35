#include "server/device/worker.h"

#include <poll.h>
#include <pthread.h>

#include <algorithm>
#include <array>

#include "absl/log/absl_check.h"
#include "tensor/heap_guard.h"

namespace partita {

void Worker::Start(const char* name, std::function<Rest()> task) {
  ABSL_PCHECK(wake_.valid()) << "without an eventfd, nothing could stop the worker";
  thread_ = std::thread([this, name, task = std::move(task)] {
    pthread_setname_np(pthread_self(), name);
    while (!is_stopping_) {
      const Rest rest = task();
      // The heap guard's alarm would otherwise stay raised on this thread.
      HeapGuard::Reset();
      std::array<pollfd, 2> inputs = {pollfd{.fd = wake_.get(), .events = POLLIN},
                                      pollfd{.fd = rest.descriptor, .events = POLLIN}};
      const int64_t timeout = rest.time == kForever ? -1 : std::max<int64_t>(rest.time.count(), 0);
      poll(inputs.data(), inputs.size(), static_cast<int>(timeout));
      eventfd_t count = 0;
      eventfd_read(wake_.get(), &count);
    }
  });
}

void Worker::Stop() {
  is_stopping_ = true;
  Wake();
  if (thread_.joinable()) thread_.join();
}

}  // namespace partita
