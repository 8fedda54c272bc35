// The registry of GPU kernels. all_kernels.cc lists the files that add them.

#ifndef PARTITA_KERNELS_GPU_ALL_KERNELS_H_
#define PARTITA_KERNELS_GPU_ALL_KERNELS_H_

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/framework/kernel.h"

namespace partita::gpu {

// The factory of an op's GPU kernel, and what device placement needs to know about it.
struct GpuKernel {
  bool ReadsOnHost(const Port& input) const;

  KernelFactory factory;
  // Every input and output that is in GPU memory must have one of these dtypes.
  DTypeSet dtypes;
  // The inputs that the kernel takes in host memory, besides resource handles and `host` inputs.
  std::vector<std::string_view> host_inputs;
  // Counts the multiplications, for the cost model. It is set for GEMMs and convolutions, which are
  // not memory-bound.
  int64_t (*multiplications)(const OpContext&) = nullptr;
  // If this is set, a node gets the kernel only if it explicitly asks for a GPU.
  bool is_only_by_request = false;
};

// The GPU kernels by op name. The registry is immutable once it has been built.
class GpuKernels {
 public:
  static const GpuKernels& Get();

  // If the factory or the kernel returns Declined(), the CPU's kernel runs instead, with copies
  // both ways.
  void Add(const std::vector<std::string_view>& ops, GpuKernel kernel);
  // Returns null unless the op has a kernel that supports the operation's dtypes.
  const GpuKernel* Find(const Operation& operation) const;
  const std::map<std::string, GpuKernel, std::less<>>& all() const { return kernels_; }

 private:
  std::map<std::string, GpuKernel, std::less<>> kernels_;
};

}  // namespace partita::gpu

#endif  // PARTITA_KERNELS_GPU_ALL_KERNELS_H_
