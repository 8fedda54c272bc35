#ifndef PARTITA_SERVER_DEVICE_GPU_COMMAND_QUEUE_H_
#define PARTITA_SERVER_DEVICE_GPU_COMMAND_QUEUE_H_

#include <array>
#include <atomic>
#include <list>
#include <memory>
#include <vector>

#include "kernels/gpu/driver.h"

namespace partita::gpu {

// Buffers the commands for a compute stream, and submits them together. A list of commands that
// recurs with exactly the same addresses and sizes is captured (as a CUDA graph), and from then on
// replayed. Only one thread at a time may use it.
class CommandQueue {
 public:
  // The queue increments `replays` each time that it replays a list.
  static absl::StatusOr<std::unique_ptr<CommandQueue>> Create(Driver& driver,
                                                              std::atomic<int64_t>& replays);

  Stream& stream() { return *stream_; }
  size_t size() const { return pending_.size(); }

  void Add(Command command) { pending_.push_back(std::move(command)); }
  void Discard() { pending_.clear(); }
  // Submits the pending commands. It blocks only if the GPU is several lists behind, so that a loop
  // cannot run far ahead of its cancellation.
  absl::Status Submit();
  // Forgets the least recent lists and their recordings. The stream must be idle.
  void Trim();
  bool needs_trimming() const { return history_.size() > 2 * kMaxLists; }

 private:
  static constexpr size_t kMaxLists = 32;

  struct Seen {
    std::vector<Command> commands;
    int count = 0;
    std::unique_ptr<Recording> recording;
  };

  // Returns null if the pending commands must be launched one by one.
  const Recording* FindRecording();

  std::unique_ptr<Stream> stream_;
  std::atomic<int64_t>* replays_ = nullptr;
  std::vector<Command> pending_;
  // The most recently submitted comes first.
  std::list<Seen> history_;
  std::array<std::unique_ptr<Event>, 8> progress_;
  size_t submissions_ = 0;
};

}  // namespace partita::gpu

#endif  // PARTITA_SERVER_DEVICE_GPU_COMMAND_QUEUE_H_
