#ifndef PARTITA_KERNELS_CPU_SIMD_LOOPS_SPECIAL_H_
#define PARTITA_KERNELS_CPU_SIMD_LOOPS_SPECIAL_H_

namespace partita {

// The regularised incomplete beta function. It has three operands, and so no loop.
double Betainc(double a, double b, double x);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_SIMD_LOOPS_SPECIAL_H_
