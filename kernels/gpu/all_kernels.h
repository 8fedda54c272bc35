// The ops that a GPU runs. all_kernels.cc lists the files that add them.

#ifndef PARTITA_KERNELS_GPU_ALL_KERNELS_H_
#define PARTITA_KERNELS_GPU_ALL_KERNELS_H_

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/framework/kernel.h"

namespace partita::gpu {

struct GpuKernel {
  bool ReadsOnHost(const Port& input) const;

  KernelFactory factory;
  // Every tensor that it takes or gives on the GPU has one of these.
  DTypeSet dtypes;
  // It takes these in host memory, as it does handles and `host` inputs.
  std::vector<std::string_view> host_inputs;
  // Set for products and convolutions, whose time is not that of moving their bytes.
  int64_t (*multiplications)(const OpContext&) = nullptr;
  // Only a node that asks for a GPU gets it.
  bool is_only_by_request = false;
};

// Immutable once built.
class GpuKernels {
 public:
  static const GpuKernels& Get();

  // What the kernel declines is done by the CPU's, with copies both ways.
  void Add(const std::vector<std::string_view>& ops, GpuKernel kernel);
  // Null unless there is one for the operation's dtypes.
  const GpuKernel* Find(const Operation& operation) const;
  const std::map<std::string, GpuKernel, std::less<>>& all() const { return kernels_; }

 private:
  std::map<std::string, GpuKernel, std::less<>> kernels_;
};

}  // namespace partita::gpu

#endif  // PARTITA_KERNELS_GPU_ALL_KERNELS_H_
