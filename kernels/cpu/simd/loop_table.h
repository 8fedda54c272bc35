// The table in which the files loops_*.cc register the functions behind loops.h.

#ifndef PARTITA_KERNELS_CPU_SIMD_LOOP_TABLE_H_
#define PARTITA_KERNELS_CPU_SIMD_LOOP_TABLE_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "kernels/cpu/simd/loops.h"

namespace partita {

// The loop for one op and one dtype. It has either a unary or a binary function.
struct LoopRow {
  std::string_view op;
  DType dtype = DType::kInvalid;
  DType result = DType::kInvalid;
  int64_t cost = 1;
  UnaryFunction unary = nullptr;
  BinaryFunction binary = nullptr;
  BinaryLoop::Checker checker = nullptr;
};

class LoopTable {
 public:
  // These are out of line, since there are hundreds of calls to them.
  void Add(std::string_view op, DType dtype, DType result, int64_t cost, UnaryFunction function);
  void Add(std::string_view op, DType dtype, DType result, int64_t cost, BinaryFunction function,
           BinaryLoop::Checker checker = nullptr);

  const std::vector<LoopRow>& rows() const { return rows_; }

 private:
  std::vector<LoopRow> rows_;
};

// No two of these add the same op and dtype.
void AddScalarLoops(LoopTable& table);
void AddSpecialLoops(LoopTable& table);
void AddVectorUnaryLoops(LoopTable& table);
void AddVectorBinaryLoops(LoopTable& table);

inline constexpr double kSeluScale = 1.0507009873554804934193349852946;
inline constexpr double kSeluScaleTimesAlpha = 1.7580993408473768599402175208123;

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_SIMD_LOOP_TABLE_H_
