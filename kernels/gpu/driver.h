// All that a GPU module provides. What is built on it needs no CUDA, and is tested without a GPU.

#ifndef PARTITA_KERNELS_GPU_DRIVER_H_
#define PARTITA_KERNELS_GPU_DRIVER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "kernels/gpu/library_calls.h"

namespace partita::gpu {

// A loaded kernel or a prepared library call. Any stream of its device may run it.
class Routine {
 public:
  virtual ~Routine() = default;

  // If it is not zero, a command has one more address: that of so many bytes of scratch.
  virtual size_t workspace_bytes() const { return 0; }
};

struct Command {
  friend bool operator==(const Command&, const Command&) = default;

  std::shared_ptr<const Routine> routine;
  // Addresses and then numbers. A kernel gets them as its one argument.
  absl::InlinedVector<int64_t, 12> words;
  int addresses = 0;
  // For a kernel.
  int64_t blocks = 0;
  int threads = 0;
};

// A point in a stream's work.
class Event {
 public:
  virtual ~Event() = default;

  // Waits for where it was last recorded, if anywhere.
  virtual absl::Status Synchronize() = 0;
};

// Commands that start at the price of one.
class Recording {
 public:
  virtual ~Recording() = default;
};

// Work that runs in order, at some time after it is queued. One thread at a time.
class Stream {
 public:
  virtual ~Stream() = default;

  // The host's side is pinned memory.
  virtual absl::Status Upload(const void* from, void* to, size_t bytes) = 0;
  virtual absl::Status Download(const void* from, void* to, size_t bytes) = 0;

  // UNIMPLEMENTED if the library has no way to do it.
  virtual absl::StatusOr<std::shared_ptr<const Routine>> Prepare(const LibraryCall& call) = 0;
  virtual absl::Status Run(const Command& command) = 0;
  // Queues nothing. This stream must have run the commands before.
  virtual absl::StatusOr<std::unique_ptr<Recording>> Capture(std::span<const Command> commands) = 0;
  virtual absl::Status Replay(const Recording& recording) = 0;

  virtual absl::Status Record(Event& event) = 0;
  // Later work waits for where the event was last recorded.
  virtual absl::Status Await(const Event& event) = 0;
  virtual absl::Status Synchronize() = 0;
};

using PinnedMemory = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

// One GPU. It outlives all that it makes. Thread-safe.
class Driver {
 public:
  static constexpr size_t kAlignment = 256;

  virtual ~Driver() = default;

  virtual std::string description() const = 0;
  // Free when the driver was opened.
  virtual size_t memory_bytes() const = 0;

  // RESOURCE_EXHAUSTED if there is no room. No queued work may use what is freed.
  virtual absl::StatusOr<void*> Allocate(size_t bytes) = 0;
  virtual void Free(void* address) = 0;
  virtual absl::StatusOr<PinnedMemory> AllocatePinned(size_t bytes) = 0;

  virtual absl::StatusOr<std::unique_ptr<Stream>> NewStream() = 0;
  virtual absl::StatusOr<std::unique_ptr<Event>> NewEvent() = 0;

  // Differs whenever Compile would give something else for the same source.
  virtual std::string compiler() const = 0;
  // The source defines the kernel `run`.
  virtual absl::StatusOr<std::string> Compile(const std::string& source) = 0;
  virtual absl::StatusOr<std::shared_ptr<const Routine>> Load(const std::string& binary) = 0;
};

struct DriverOptions {
  // Lets float32 products and convolutions round their operands to 10 bits.
  bool allows_tf32 = false;
  // Gets the failures that no caller can be told of.
  std::function<void(std::string_view)> warn = [](std::string_view) {};
};

// At least one, or why there are none.
using Drivers = absl::StatusOr<std::vector<std::shared_ptr<Driver>>>;

// What a module exports. The number rises with every change to this file or to library_calls.h.
inline constexpr char kModuleEntry[] = "PartitaOpenGpus1";
extern "C" [[gnu::visibility("default")]] void PartitaOpenGpus1(const DriverOptions& options,
                                                                Drivers& drivers);

}  // namespace partita::gpu

#endif  // PARTITA_KERNELS_GPU_DRIVER_H_
