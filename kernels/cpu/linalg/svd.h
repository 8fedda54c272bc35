#ifndef PARTITA_KERNELS_CPU_LINALG_SVD_H_
#define PARTITA_KERNELS_CPU_LINALG_SVD_H_

#include "kernels/cpu/linalg/per_matrix.h"

namespace partita {

// The least-squares solution of least norm, for matrices of any rank.
MatrixFunctions LeastNormSolvers();

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_LINALG_SVD_H_
