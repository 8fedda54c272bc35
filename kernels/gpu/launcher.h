// How a GPU's kernels queue their work.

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

// A kernel of ours, and how to start it.
struct KernelCall {
  // Defines `run`, with the help of device_library.cuh.
  std::string source;
  int threads = 0;
};

// Something to launch. It is prepared on each GPU when first needed. Copies are cheap. Thread-safe.
class Task {
 public:
  using Call = std::variant<KernelCall, LibraryCall>;
  using Prepared = absl::StatusOr<std::shared_ptr<const Routine>>;

  Task() = default;
  explicit Task(Call call) : state_(std::make_shared<State>(std::move(call))) {}

  const Call& call() const { return state_->call; }
  Prepared RoutineFor(const Driver& driver, absl::FunctionRef<Prepared()> prepare) const;

 private:
  struct State {
    explicit State(Call what) : call(std::move(what)) {}

    const Call call;
    std::mutex mutex;
    absl::InlinedVector<std::pair<const Driver*, std::shared_ptr<const Routine>>, 1> routines;
  };

  std::shared_ptr<State> state_;
};

class Launcher : public DeviceStream {
 public:
  // The tensors must be on this device, and may be dropped at once. `blocks` is for a kernel.
  absl::Status Launch(const Task& task, const Tensors& tensors, const Numbers& numbers = {},
                      int64_t blocks = 0) {
    return Enqueue(task, tensors, numbers, blocks);
  }
  // Counts an op that was placed here, and that the CPU's kernel had to compute.
  virtual void NoteDeclined() = 0;

 private:
  virtual absl::Status Enqueue(const Task& task, const Tensors& tensors, const Numbers& numbers,
                               int64_t blocks) = 0;
};

inline Launcher& LauncherOf(const KernelContext& context) {
  return static_cast<Launcher&>(*context.env().stream);
}

// From a factory, or from a kernel that has changed nothing yet, this has the CPU's kernel do the
// op. That also gives bad input the same error on every device.
inline absl::Status Declined() { return absl::UnimplementedError("the GPU declined"); }

}  // namespace partita::gpu

#endif  // PARTITA_KERNELS_GPU_LAUNCHER_H_
