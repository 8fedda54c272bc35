// What the kernels on strings share.

#ifndef PARTITA_KERNELS_CPU_STRINGS_H_
#define PARTITA_KERNELS_CPU_STRINGS_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "kernels/ops/kernel.h"
#include "kernels/ops/strided_view.h"

namespace partita {

// The bytes of a string lie outside its tensor, where the allocator does not see
// them. A kernel whose text may outgrow its input spends from this before it writes.
class StringBudget {
 public:
  explicit StringBudget(const KernelContext& context) : context_(context) {}

  // Fails if all that has been spent does not fit in memory, or if the call must stop.
  absl::Status Spend(int64_t bytes);
  absl::Status Append(std::string_view piece, std::string& text);

 private:
  const KernelContext& context_;
  int64_t spent_ = 0;
};

// Makes each string of output 0 from the string of input 0 at its position.
absl::Status MapStrings(KernelContext& context,
                        absl::FunctionRef<absl::Status(const std::string&, std::string&)> map);

// Where in its tensor the view's element `index`, in row-major order, lies.
int64_t OffsetOf(const StridedView& view, int64_t index);

// Fails if the dtype of `splits` is too narrow for the value.
absl::Status WriteRowSplit(Tensor& splits, int64_t index, int64_t value);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_STRINGS_H_
