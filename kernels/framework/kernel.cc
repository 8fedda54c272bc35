#include "kernels/framework/kernel.h"

#include "absl/log/absl_check.h"

namespace partita {

absl::Status KernelContext::AllocateOutput(int i, const Dims& dims) {
  ASSIGN_OR_RETURN(const Shape shape, Shape::Create(dims));
  ASSIGN_OR_RETURN(outputs_[i], Allocate(output_dtype(i), shape));
  return absl::OkStatus();
}

absl::Status KernelContext::SetOutput(int i, Tensor tensor) {
  if (tensor.dtype() != output_dtype(i)) {
    return InvalidArgument("the value is ", tensor.dtype(), ", but the node expects ",
                           output_dtype(i));
  }
  outputs_[i] = std::move(tensor);
  return absl::OkStatus();
}

uint64_t KernelContext::ReserveInStream(uint64_t count) const {
  const std::shared_ptr<RandomStream>& stream = operation_.random_stream;
  return env_.positions != nullptr ? env_.positions->Reserve(stream, count)
                                   : stream->Reserve(count);
}

absl::Status KernelContext::RequireMemory(int64_t count, int64_t bytes_each) const {
  const int64_t bytes = SaturatingMultiply(count, bytes_each);
  if (std::cmp_less_equal(bytes, allocator().available())) return absl::OkStatus();
  return ResourceExhausted("out of memory: the op needs ", bytes, " bytes and ",
                           allocator().available(), " are free");
}

void KernelRegistry::Add(std::string_view op, KernelFactory factory) {
  const bool is_new = factories_.emplace(op, std::move(factory)).second;
  ABSL_CHECK(is_new) << op << " has two kernels";
}

void KernelRegistry::Add(std::string_view op, Factory factory) { Add(op, KernelFactory(factory)); }

void KernelRegistry::Add(std::string_view op, PlainKernel kernel) {
  Add(op, KernelFactory([kernel](const OpContext& /*op*/) { return Kernel(kernel); }));
}

const KernelFactory* KernelRegistry::Find(std::string_view op) const {
  const auto found = factories_.find(op);
  return found == factories_.end() ? nullptr : &found->second;
}

}  // namespace partita
