#ifndef PARTITA_SERVER_EXECUTOR_FRAME_H_
#define PARTITA_SERVER_EXECUTOR_FRAME_H_

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "server/compiler/plan.h"

namespace partita {

// The activation record of a plan: the slots and the arena for one run. Frames are reused from call
// to call, so they also cache the kernels of late-bound steps for as long as the shapes stay the
// same.
struct Frame {
  explicit Frame(const Plan& source);

  std::span<const Tensor* const> InputsOf(const Step& step) const {
    return {operands.data() + step.first_operand, static_cast<size_t>(step.num_operands)};
  }
  // Moves the tensor out if nothing else will read it.
  void MoveOrCopy(const Location& operand, Tensor& to) {
    if (operand.is_last_use) {
      to = std::move(slots[operand.index]);
    } else {
      to = operand.is_constant ? plan.constants[operand.index] : slots[operand.index];
    }
  }
  bool needs_arena() const { return plan.arena_bytes > 0 && !has_arena; }
  absl::Status AllocateArena(Allocator& allocator);
  // Releases all tensors, and the arena too.
  void Clear();

  const Plan& plan;
  bool has_arena = false;
  // Between runs, only the slots in the arena hold a tensor.
  std::vector<Tensor> slots;
  // The address of each of the plan's operands.
  std::vector<const Tensor*> operands;
  std::vector<std::optional<BoundOp>> late_bindings;
};

// The idle frames of a program. One call at a time uses a pool, and later calls reuse it.
class FramePool {
 public:
  // Borrows a frame for one plan, and returns it to the pool when it is destroyed.
  class Lease {
   public:
    Lease(FramePool& pool, int plan);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() { spares_.push_back(std::move(frame_)); }

    Frame& operator*() const { return *frame_; }
    Frame* operator->() const { return frame_.get(); }

   private:
    std::vector<std::unique_ptr<Frame>>& spares_;
    std::unique_ptr<Frame> frame_;
  };

  explicit FramePool(const Program& program) : program_(program), spares_(program.plans.size()) {}

  // Frees the arenas that are too large to keep while no call runs.
  void Trim();

 private:
  const Program& program_;
  // Indexed by plan. Only recursion needs more than one frame for a plan.
  std::vector<std::vector<std::unique_ptr<Frame>>> spares_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_EXECUTOR_FRAME_H_
