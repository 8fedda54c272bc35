// Makes the loops of loops.h from lambdas that take one element at a time.

#ifndef PARTITA_KERNELS_CPU_SIMD_SCALAR_LOOPS_H_
#define PARTITA_KERNELS_CPU_SIMD_SCALAR_LOOPS_H_

#include <cstdint>
#include <string_view>
#include <type_traits>

#include "kernels/cpu/simd/loop_table.h"
#include "tensor/dispatch.h"

namespace partita {

template <typename T, typename Op>
void UnaryElements(const void* x, void* out, int64_t count, float /*parameter*/) {
  const auto* source = static_cast<const T*>(x);
  auto* target = static_cast<std::invoke_result_t<Op, T>*>(out);
  for (int64_t i = 0; i < count; ++i) target[i] = Op()(source[i]);
}

template <typename T, typename Op>
void BinaryElements(const BinaryBlock& block, float parameter) {
  constexpr bool kTakesParameter = std::is_invocable_v<Op, T, T, float>;
  const int64_t a_step = block.a.repeats ? 0 : 1;
  const int64_t b_step = block.b.repeats ? 0 : 1;
  const int64_t cols = block.cols;
  for (int64_t row = 0; row < block.rows; ++row) {
    const T* a = static_cast<const T*>(block.a.data) + row * block.a.row_stride;
    const T* b = static_cast<const T*>(block.b.data) + row * block.b.row_stride;
    if constexpr (kTakesParameter) {
      bool* out = static_cast<bool*>(block.out) + row * cols;
      for (int64_t i = 0; i < cols; ++i) out[i] = Op()(a[i * a_step], b[i * b_step], parameter);
    } else {
      auto* out = static_cast<std::invoke_result_t<Op, T, T>*>(block.out) + row * cols;
      for (int64_t i = 0; i < cols; ++i) out[i] = Op()(a[i * a_step], b[i * b_step]);
    }
  }
}

// Registers lambdas for each of a list of types.
template <typename List>
class Loops;

template <typename... Types>
class Loops<TypeList<Types...>> {
 public:
  Loops(LoopTable& table, int64_t cost) : table_(table), cost_(cost) {}

  template <typename Op>
  void Unary(std::string_view op, Op /*function*/) const {
    (table_.Add(op, kDTypeOf<Types>, kDTypeOf<std::invoke_result_t<Op, Types>>, cost_,
                UnaryElements<Types, Op>),
     ...);
  }

  template <typename Op>
  void Binary(std::string_view op, Op /*function*/) const {
    (table_.Add(op, kDTypeOf<Types>, kDTypeOf<std::invoke_result_t<Op, Types, Types>>, cost_,
                BinaryElements<Types, Op>),
     ...);
  }

  // For a lambda that takes the op's parameter too, and gives a bool.
  template <typename Op>
  void Test(std::string_view op, Op /*function*/) const {
    (table_.Add(op, kDTypeOf<Types>, DType::kBool, cost_, BinaryElements<Types, Op>), ...);
  }

  template <typename Rule, typename Op>
  void Checked(std::string_view op, Rule /*rule*/, Op /*function*/) const {
    (table_.Add(op, kDTypeOf<Types>, kDTypeOf<Types>, cost_, BinaryElements<Types, Op>,
                Rule::template Check<Types>),
     ...);
  }

 private:
  LoopTable& table_;
  int64_t cost_;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_SIMD_SCALAR_LOOPS_H_
