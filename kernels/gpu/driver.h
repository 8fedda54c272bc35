// The interface that a GPU module, such as kernels/cuda, implements. The code above it needs no
// CUDA, so it is tested on a simulated GPU.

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
class PreparedCall {
 public:
  virtual ~PreparedCall() = default;

  // If this is not zero, a command has one more address, which points to this many bytes of scratch
  // memory.
  virtual size_t workspace_bytes() const { return 0; }
};

// One launch of a kernel or a library call, with its arguments.
struct Command {
  friend bool operator==(const Command&, const Command&) = default;

  std::shared_ptr<const PreparedCall> prepared_call;
  // The device addresses, followed by the numbers. A kernel gets them all as its one argument.
  absl::InlinedVector<int64_t, 12> words;
  int addresses = 0;
  // The size of the grid and of each block. Library calls ignore them.
  int64_t blocks = 0;
  int threads = 0;
};

// Marks a point in a stream's work, like a CUDA event.
class Event {
 public:
  virtual ~Event() = default;

  // Waits until the point at which the event was last recorded is reached. It returns at once if
  // the event was never recorded.
  virtual absl::Status Synchronize() = 0;
};

// A captured sequence of commands that is launched at the cost of one, like a CUDA graph.
class Recording {
 public:
  virtual ~Recording() = default;
};

// A queue of work that runs in order and asynchronously, like a CUDA stream. Only one thread may
// use it at a time.
class Stream {
 public:
  virtual ~Stream() = default;

  // The host's side of a copy must be pinned memory.
  virtual absl::Status Upload(const void* from, void* to, size_t bytes) = 0;
  virtual absl::Status Download(const void* from, void* to, size_t bytes) = 0;

  // Fails with UNIMPLEMENTED if the library does not support the call.
  virtual absl::StatusOr<std::shared_ptr<const PreparedCall>> Prepare(const LibraryCall& call) = 0;
  virtual absl::Status Run(const Command& command) = 0;
  // Captures the commands without running them. This stream must have run them before.
  virtual absl::StatusOr<std::unique_ptr<Recording>> Capture(std::span<const Command> commands) = 0;
  virtual absl::Status Replay(const Recording& recording) = 0;

  virtual absl::Status Record(Event& event) = 0;
  // Makes later work on this stream wait for the point at which the event was last recorded.
  virtual absl::Status Await(const Event& event) = 0;
  virtual absl::Status Synchronize() = 0;
};

using PinnedMemory = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

// One GPU. It must outlive everything that it makes. Thread-safe.
class Driver {
 public:
  static constexpr size_t kAlignment = 256;

  virtual ~Driver() = default;

  virtual std::string description() const = 0;
  // The memory that was free when the driver was opened.
  virtual size_t memory_bytes() const = 0;

  // Allocate fails with RESOURCE_EXHAUSTED if there is no room. No queued work may use memory that
  // is passed to Free.
  virtual absl::StatusOr<void*> Allocate(size_t bytes) = 0;
  virtual void Free(void* address) = 0;
  virtual absl::StatusOr<PinnedMemory> AllocatePinned(size_t bytes) = 0;

  virtual absl::StatusOr<std::unique_ptr<Stream>> NewStream() = 0;
  virtual absl::StatusOr<std::unique_ptr<Event>> NewEvent() = 0;

  // Identifies the compiler and its options. It differs whenever Compile would give another result
  // for the same source.
  virtual std::string compiler() const = 0;
  // The source defines the kernel `run`.
  virtual absl::StatusOr<std::string> Compile(const std::string& source) = 0;
  virtual absl::StatusOr<std::shared_ptr<const PreparedCall>> Load(const std::string& binary) = 0;
};

struct DriverOptions {
  // Lets float32 GEMMs and convolutions use TF32, which rounds their operands' fractions to 10
  // bits.
  bool allows_tf32 = false;
  // Gets the failures that no caller can be told of.
  std::function<void(std::string_view)> warn = [](std::string_view) {};
};

// At least one driver, or the reason why there is none.
using Drivers = absl::StatusOr<std::vector<std::shared_ptr<Driver>>>;

// The entry point that a module exports. Raise its number with every incompatible change to this
// file or to library_calls.h.
inline constexpr char kModuleEntry[] = "PartitaOpenGpus1";
extern "C" [[gnu::visibility("default")]] void PartitaOpenGpus1(const DriverOptions& options,
                                                                Drivers& drivers);

}  // namespace partita::gpu

#endif  // PARTITA_KERNELS_GPU_DRIVER_H_
