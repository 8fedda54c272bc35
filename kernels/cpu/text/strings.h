// What the kernels on strings share.

#ifndef PARTITA_KERNELS_CPU_TEXT_STRINGS_H_
#define PARTITA_KERNELS_CPU_TEXT_STRINGS_H_

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "kernels/framework/kernel.h"
#include "kernels/framework/strided_view.h"
#include "tensor/interrupt.h"

namespace partita {

// Counts the bytes of the strings that a kernel makes against the memory budget. They lie outside
// their tensor, where the allocator does not see them. A kernel whose output may be longer than its
// input calls Spend before it writes.
class StringBudget {
 public:
  explicit StringBudget(const KernelContext& context) : context_(context) {}

  // Fails if all that has been spent does not fit in memory. Polls for an interrupt.
  absl::Status Spend(int64_t bytes);
  absl::Status Append(std::string_view piece, std::string& text);

 private:
  const KernelContext& context_;
  int64_t spent_ = 0;
};

// The length in bytes of the tensor's longest string, or zero for any other dtype. It bounds the
// cost of an element, for ParallelFor.
inline int64_t LongestString(const Tensor& tensor) {
  if (tensor.dtype() != DType::kString) return 0;
  int64_t longest = 0;
  for (const std::string& text : tensor.values<std::string>()) {
    PollInterrupt();
    longest = std::max<int64_t>(longest, std::ssize(text));
  }
  return longest;
}

// Makes each string of output 0 from the string of input 0 at its position.
absl::Status MapStrings(KernelContext& context,
                        absl::FunctionRef<absl::Status(const std::string&, std::string&)> map);

// Fails if the dtype of `splits` is too narrow for the value.
absl::Status WriteRowSplit(Tensor& splits, int64_t index, int64_t value);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_TEXT_STRINGS_H_
