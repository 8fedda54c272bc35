// The number of threads that kernels plan for, as factories see no runner.

#ifndef PARTITA_KERNELS_CPU_COMMON_THREADS_H_
#define PARTITA_KERNELS_CPU_COMMON_THREADS_H_

namespace partita {

// Call it once, before any kernel is made. It only affects speed: a kernel is
// right on a runner with any number of threads.
void SetCpuThreadCount(int count);

// The hardware's concurrency, until it is set.
int CpuThreadCount();

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_COMMON_THREADS_H_
