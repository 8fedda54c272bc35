#ifndef PARTITA_TENSOR_CALL_BUDGET_H_
#define PARTITA_TENSOR_CALL_BUDGET_H_

#include <cstddef>

namespace partita {

// The memory limit of one call. While the object exists, the current thread's allocations from host
// allocators, less what it frees, may not exceed `bytes`. The limit is kept by the thread and not
// by an allocator of the call's own, because tensors outlive their call.
class CallBudget {
 public:
  explicit CallBudget(size_t bytes);
  CallBudget(const CallBudget&) = delete;
  CallBudget& operator=(const CallBudget&) = delete;
  ~CallBudget();

  // Allocators call these. A thread without a CallBudget has no limit.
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
