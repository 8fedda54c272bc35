// The inner loops of elementwise ops, found by op name and dtype. They run on
// the calling thread, so kernels can chain them over data that is in the cache.

#ifndef PARTITA_KERNELS_CPU_SIMD_LOOPS_H_
#define PARTITA_KERNELS_CPU_SIMD_LOOPS_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/cpu/simd/convert.h"
#include "tensor/dtype.h"

namespace partita {

// One input of a loop over rows and columns.
struct Operand {
  // The same element everywhere.
  static Operand Scalar(const void* data) { return {.data = data, .repeats = true}; }

  const void* data = nullptr;
  // The distance between rows, in elements. Zero gives every row the same values.
  int64_t row_stride = 0;
  // Whether a row is one element, repeated for every column.
  bool repeats = false;
};

// `out` is dense. It may be an operand that is dense too, but may not overlap
// one in any other way.
struct BinaryBlock {
  Operand a;
  Operand b;
  void* out = nullptr;
  int64_t rows = 1;
  int64_t cols = 0;
};

// `parameter` is the op's float attribute, if it has one: `alpha` or `tolerance`.
using UnaryFunction = void (*)(const void* x, void* out, int64_t count, float parameter);
using BinaryFunction = void (*)(const BinaryBlock& block, float parameter);

// The base of UnaryLoop and BinaryLoop.
class ElementLoop {
 public:
  DType output_dtype() const { return output_dtype_; }
  // Bytes per element.
  size_t input_size() const { return input_size_; }
  size_t output_size() const { return output_size_; }
  // Per element, in the units of ParallelFor.
  int64_t cost() const { return cost_; }

 protected:
  // Sets up the loop for a function from `dtype` to `result`. If `dtype` is a 16-bit float, the
  // function takes float.
  absl::Status Describe(DType dtype, DType result, int64_t cost, float parameter);

  // These are set for 16-bit floats, which are converted to float and back a tile at a time. A
  // result of bool needs no narrowing.
  ConvertLoop widen() const { return widen_; }
  ConvertLoop narrow() const { return narrow_; }
  float parameter() const { return parameter_; }

 private:
  ConvertLoop widen_ = nullptr;
  ConvertLoop narrow_ = nullptr;
  size_t input_size_ = 0;
  size_t output_size_ = 0;
  int64_t cost_ = 1;
  float parameter_ = 0;
  DType output_dtype_ = DType::kInvalid;
};

class UnaryLoop : public ElementLoop {
 public:
  static absl::StatusOr<UnaryLoop> Find(std::string_view op, DType dtype, float parameter = 0);

  // out[i] = op(x[i]). `out` may be `x` if their dtypes agree.
  void Run(const void* x, void* out, int64_t count) const {
    if (widen() == nullptr) return function_(x, out, count, parameter());
    RunWidened(x, out, count);
  }

 private:
  void RunWidened(const void* x, void* out, int64_t count) const;

  UnaryFunction function_ = nullptr;
};

class BinaryLoop : public ElementLoop {
 public:
  using Checker = absl::Status (*)(const void* b, int64_t count);

  static absl::StatusOr<BinaryLoop> Find(std::string_view op, DType dtype, float parameter = 0);

  // Fails for second operands that have no result: an integer divisor of zero or a negative integer
  // exponent. Run does not trap on them, but gives arbitrary values.
  absl::Status Check(const void* b, int64_t count) const {
    return checker_ == nullptr ? absl::OkStatus() : checker_(b, count);
  }
  bool can_fail() const { return checker_ != nullptr; }

  void Run(const BinaryBlock& block) const {
    if (block.rows == 1 && widen() == nullptr) return function_(block, parameter());
    RunRows(block);
  }
  // out[i] = op(a[i], b[i])
  void Run(const void* a, const void* b, void* out, int64_t count) const {
    Run({.a = {.data = a}, .b = {.data = b}, .out = out, .cols = count});
  }

  // Check and Run in one. Writes nothing if it fails.
  absl::Status Apply(const void* a, const void* b, void* out, int64_t count) const;

 private:
  void RunRows(const BinaryBlock& block) const;
  void RunShortRows(const BinaryBlock& block, Operand BinaryBlock::* shared_row) const;
  void RunDirect(const BinaryBlock& block) const;
  void RunWidened(const BinaryBlock& block) const;

  BinaryFunction function_ = nullptr;
  Checker checker_ = nullptr;
  bool is_plain_ = true;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_SIMD_LOOPS_H_
