#include "kernels/cpu/families.h"

#include "absl/base/no_destructor.h"

namespace partita {
namespace {

KernelRegistry AllKernels() {
  KernelRegistry kernels;
  AddCoreKernels(kernels);
  AddConvKernels(kernels);
  AddMatMulKernels(kernels);
  AddPoolKernels(kernels);
  AddSvdKernels(kernels);
  return kernels;
}

}  // namespace

const KernelRegistry& CpuKernels() {
  static const absl::NoDestructor<KernelRegistry> kKernels(AllKernels());
  return *kKernels;
}

}  // namespace partita
