// Sets the number of threads that kernel factories plan for, since they have no ParallelRunner to
// ask. Call it once, before any kernel is made. It affects only speed: a kernel is correct with any
// number of threads.

#ifndef PARTITA_KERNELS_CPU_COMMON_THREADS_H_
#define PARTITA_KERNELS_CPU_COMMON_THREADS_H_

namespace partita {

// Call it once, before any kernel is made. It only affects speed: a kernel is
// right on a runner with any number of threads.
void SetCpuThreadCount(int count);

// The number that was set or, until then, the hardware's concurrency.
int CpuThreadCount();

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_COMMON_THREADS_H_
