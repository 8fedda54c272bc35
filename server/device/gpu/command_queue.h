#ifndef PARTITA_SERVER_DEVICE_GPU_COMMAND_QUEUE_H_
#define PARTITA_SERVER_DEVICE_GPU_COMMAND_QUEUE_H_

#include <array>
#include <atomic>
#include <list>
#include <memory>
#include <vector>

#include "kernels/gpu/driver.h"

namespace partita::gpu {

// A compute stream whose commands wait to be submitted together. A list that keeps coming with the
// very same addresses and sizes is recorded, and from then on replayed. One thread at a time.
class CommandQueue {
 public:
  // `replays` counts them.
  static absl::StatusOr<std::unique_ptr<CommandQueue>> Create(Driver& driver,
                                                              std::atomic<int64_t>& replays);

  Stream& stream() { return *stream_; }
  size_t size() const { return pending_.size(); }

  void Add(Command command) { pending_.push_back(std::move(command)); }
  void Discard() { pending_.clear(); }
  // Waits only if the GPU is several lists behind, so that a loop cannot outrun its cancellation.
  absl::Status Submit();
  // Frees what it can of recordings. The stream must be idle.
  void Trim();
  bool needs_trimming() const { return history_.size() > 2 * kMaxLists; }

 private:
  static constexpr size_t kMaxLists = 32;

  struct Seen {
    std::vector<Command> commands;
    int count = 0;
    std::unique_ptr<Recording> recording;
  };

  // Null if the pending commands are to be run one by one.
  const Recording* FindRecording();

  std::unique_ptr<Stream> stream_;
  std::atomic<int64_t>* replays_ = nullptr;
  std::vector<Command> pending_;
  // The most recent first.
  std::list<Seen> history_;
  std::array<std::unique_ptr<Event>, 8> progress_;
  size_t submissions_ = 0;
};

}  // namespace partita::gpu

#endif  // PARTITA_SERVER_DEVICE_GPU_COMMAND_QUEUE_H_
