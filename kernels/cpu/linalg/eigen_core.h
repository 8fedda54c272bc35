// Includes Eigen's core with hooks that poll for an interrupt. It must come before Eigen's other
// headers. The hooks specialise some of Eigen's internals, so check them when Eigen is upgraded.
//
// A decomposition spends its time in GEMMs, in steps on rows, columns and blocks, and in passes
// over whole matrices. So the GEMM micro-kernel polls, and so do the construction of a view and the
// assignment to a large matrix. Allocation must not poll, because a matrix that is being resized
// does not survive an exception.

#ifndef PARTITA_KERNELS_CPU_LINALG_EIGEN_CORE_H_
#define PARTITA_KERNELS_CPU_LINALG_EIGEN_CORE_H_

#ifdef EIGEN_CORE_MODULE_H
#error "include kernels/cpu/linalg/eigen_core.h before Eigen"
#endif

#include <algorithm>
#include <type_traits>

#include "kernels/cpu/linalg/per_matrix.h"
#include "tensor/interrupt.h"

namespace partita {

struct EigenViewPoll {
  EigenViewPoll() { PollInterrupt(MatrixTask::step_cost); }
};

}  // namespace partita

#define EIGEN_MAPBASE_PLUGIN "kernels/cpu/linalg/eigen_view_member.inc"
#include "Eigen/Core"

namespace Eigen::internal {

// Runs Eigen's GEMM kernel on a few whole panels of the left operand at a time, which changes no
// sum. It reaches the general template by naming another index type of the same width.
template <typename Scalar, typename Mapper, int kPanelRows, int kPanelColumns, bool kConjugatesLeft,
          bool kConjugatesRight>
// NOLINTNEXTLINE(readability-identifier-naming)
struct gebp_kernel<Scalar, Scalar, Index, Mapper, kPanelRows, kPanelColumns, kConjugatesLeft,
                   kConjugatesRight> {
  void operator()(const Mapper& result, const Scalar* left, const Scalar* right, Index rows,
                  Index depth, Index columns, Scalar factor, Index left_stride = -1,
                  Index right_stride = -1, Index left_offset = 0, Index right_offset = 0) {
    // Each chunk has several panels, so that they share each read of the right operand.
    constexpr Index kGrain = 4 * kPanelRows;
    if (left_stride == -1) left_stride = depth;
    gebp_kernel<Scalar, Scalar, long long, Mapper, kPanelRows, kPanelColumns, kConjugatesLeft,
                kConjugatesRight>
        general;
    partita::InterruptibleFor(
        partita::CeilDiv(rows, kGrain), kGrain * depth * columns / 4, [&](Index begin, Index end) {
          const Index first = begin * kGrain;
          general(result.getSubMapper(first, 0), left + first * left_stride, right,
                  std::min(rows, end * kGrain) - first, depth, columns, factor, left_stride,
                  right_stride, left_offset, right_offset);
        });
  }
};

template <typename Scalar, typename Source, typename Functor, int kVersion>
using MatrixAssignment =
    generic_dense_assignment_kernel<evaluator<MatrixX<Scalar>>, Source, Functor, kVersion>;

// A large matrix is assigned element by element. That is no slower, since the page faults of its
// new memory dominate.
template <typename Scalar, typename Source, typename Functor, int kVersion, int kTraversal,
          int kUnrolling>
// NOLINTNEXTLINE(readability-identifier-naming)
struct dense_assignment_loop<MatrixAssignment<Scalar, Source, Functor, kVersion>, kTraversal,
                             kUnrolling> {
  using Kernel = MatrixAssignment<Scalar, Source, Functor, kVersion>;

  static void run(Kernel& kernel) {
    if (kernel.size() <= partita::Interrupt::kInterval) {
      dense_assignment_loop_impl<Kernel, kTraversal, kUnrolling>::run(kernel);
      return;
    }
    for (Index column = 0; column < kernel.cols(); ++column) {
      partita::InterruptibleFor(kernel.rows(), sizeof(Scalar), [&](Index begin, Index end) {
        for (Index row = begin; row < end; ++row) kernel.assignCoeff(row, column);
      });
    }
  }
};

// Zeros are assigned like any other values, because one memset could not be interrupted.
template <typename Scalar>
// NOLINTNEXTLINE(readability-identifier-naming)
struct eigen_memset_helper<MatrixX<Scalar>> : std::false_type {};

}  // namespace Eigen::internal

#endif  // PARTITA_KERNELS_CPU_LINALG_EIGEN_CORE_H_
