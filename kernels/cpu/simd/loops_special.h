#ifndef PARTITA_KERNELS_CPU_SIMD_LOOPS_SPECIAL_H_
#define PARTITA_KERNELS_CPU_SIMD_LOOPS_SPECIAL_H_

namespace partita {

// log|Gamma(x)|. Unlike std::lgamma, it is thread-safe, since it writes to no global.
double LogGamma(double x);

// The regularised incomplete beta function. It has three operands, so it is not in the table of
// loops.
double Betainc(double a, double b, double x);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_SIMD_LOOPS_SPECIAL_H_
