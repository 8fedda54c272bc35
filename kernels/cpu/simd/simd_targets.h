// Include this before Highway. Every target compiles a file once more, so on x86
// only AVX-512, AVX2 and the baseline are kept.

#ifndef PARTITA_KERNELS_CPU_SIMD_SIMD_TARGETS_H_
#define PARTITA_KERNELS_CPU_SIMD_SIMD_TARGETS_H_

#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2)

#endif  // PARTITA_KERNELS_CPU_SIMD_SIMD_TARGETS_H_
