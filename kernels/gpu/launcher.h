// How GPU kernels queue their work.

#ifndef PARTITA_KERNELS_GPU_LAUNCHER_H_
#define PARTITA_KERNELS_GPU_LAUNCHER_H_

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "kernels/framework/kernel.h"
#include "kernels/gpu/driver.h"

namespace partita::gpu {

using Tensors = absl::InlinedVector<const Tensor*, 8>;
using Numbers = absl::InlinedVector<int64_t, 8>;

// A generated kernel's source, and its number of threads in each block.
struct KernelCall {
  // The source defines the kernel `run`, and may use device_library.cuh.
  std::string source;
  int threads = 0;
};

// A generated kernel or a library call that a Kernel launches. It is compiled or prepared lazily,
// once for each GPU. Copies are cheap. Thread-safe.
class Thunk {
 public:
  using Call = std::variant<KernelCall, LibraryCall>;
  using Prepared = absl::StatusOr<std::shared_ptr<const PreparedCall>>;

  Thunk() = default;
  explicit Thunk(Call call) : state_(std::make_shared<State>(std::move(call))) {}

  const Call& call() const { return state_->call; }
  Prepared PreparedFor(const Driver& driver, absl::FunctionRef<Prepared()> prepare) const;

 private:
  struct State {
    explicit State(Call what) : call(std::move(what)) {}

    const Call call;
    std::mutex mutex;
    absl::InlinedVector<std::pair<const Driver*, std::shared_ptr<const PreparedCall>>, 1>
        prepared_calls;
  };

  std::shared_ptr<State> state_;
};

// The stream on which one call's GPU kernels allocate memory and launch their work.
// server/device/gpu implements it.
class Launcher : public DeviceStream {
 public:
  // The tensors must be on this device. The caller need not keep them alive until the work has run.
  // Library calls ignore `blocks`.
  absl::Status Launch(const Thunk& thunk, const Tensors& tensors, const Numbers& numbers = {},
                      int64_t blocks = 0) {
    return Enqueue(thunk, tensors, numbers, blocks);
  }
  // Counts an op that was placed on this GPU but fell back to the CPU.
  virtual void NoteDeclined() = 0;

 private:
  virtual absl::Status Enqueue(const Thunk& thunk, const Tensors& tensors, const Numbers& numbers,
                               int64_t blocks) = 0;
};

inline Launcher& LauncherOf(const KernelContext& context) {
  return static_cast<Launcher&>(*context.env().stream);
}

// A factory, or a kernel that has changed nothing yet, returns this to make the CPU's kernel
// compute the op. Bad input is handled this way too, so that it gives the same error on every
// device.
inline absl::Status Declined() { return absl::UnimplementedError("the GPU declined"); }

}  // namespace partita::gpu

#endif  // PARTITA_KERNELS_GPU_LAUNCHER_H_
