#ifndef PARTITA_TENSOR_CALL_BUDGET_H_
#define PARTITA_TENSOR_CALL_BUDGET_H_

#include <cstddef>

namespace partita {

// While one lives, its thread may take only so many more bytes from host allocators than it gives
// back. It belongs to the thread rather than to an allocator, since tensors outlive their call.
class CallBudget {
 public:
  explicit CallBudget(size_t bytes);
  CallBudget(const CallBudget&) = delete;
  CallBudget& operator=(const CallBudget&) = delete;
  ~CallBudget();

  // These are for allocators. On a thread with no budget there is no limit.
  static size_t Left();
  static void Take(size_t bytes);
  static void GiveBack(size_t bytes);

 private:
  const size_t limit_;
  size_t taken_ = 0;
  CallBudget* const outer_;
};

}  // namespace partita

#endif  // PARTITA_TENSOR_CALL_BUDGET_H_
