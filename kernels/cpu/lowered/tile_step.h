#ifndef PARTITA_KERNELS_CPU_LOWERED_TILE_STEP_H_
#define PARTITA_KERNELS_CPU_LOWERED_TILE_STEP_H_

#include <array>
#include <cstdint>
#include <span>

#include "kernels/cpu/math/select.h"
#include "kernels/cpu/simd/loops.h"
#include "kernels/cpu/simd/reduce_loops.h"
#include "kernels/framework/fused_program.h"

namespace partita {

// Runs one instruction of a FusedProgram on one tile, with a precompiled loop.
class TileStep {
 public:
  // A value, as an index into the addresses that Run is given.
  struct Argument {
    int place = 0;
    FusedProgram::Granularity granularity = FusedProgram::Granularity::kAll;
  };

  // `size` counts the elements. In a program that has no rows, each element is a row of its own.
  struct Tile {
    int64_t rows;
    int64_t columns;
    int64_t size;
  };

  static absl::StatusOr<TileStep> Of(const Operation& operation, std::span<const Argument> operands,
                                     Argument result);
  // sums += operand, element by element.
  static absl::StatusOr<TileStep> Accumulating(DType dtype, Argument operand, Argument sums);

  // The cost of one element, in the units of ParallelFor.
  int64_t cost() const { return cost_; }

  void Run(std::byte* const* addresses, const Tile& tile) const { run_(*this, addresses, tile); }

 private:
  TileStep(std::span<const Argument> operands, Argument result);
  absl::Status ChooseLoop(const Operation& operation);
  absl::Status ChooseBinary(std::string_view op, DType dtype, float parameter);

  int64_t CountIn(const Tile& tile) const { return is_per_row_ ? tile.rows : tile.size; }
  Operand OperandAt(int index, std::byte* const* addresses, const Tile& tile) const;

  static void RunUnary(const TileStep& step, std::byte* const* addresses, const Tile& tile);
  static void RunCast(const TileStep& step, std::byte* const* addresses, const Tile& tile);
  static void RunBinary(const TileStep& step, std::byte* const* addresses, const Tile& tile);
  static void RunSelect(const TileStep& step, std::byte* const* addresses, const Tile& tile);
  static void RunReduce(const TileStep& step, std::byte* const* addresses, const Tile& tile);
  template <typename T>
  static void RunSoftmax(const TileStep& step, std::byte* const* addresses, const Tile& tile);

  void (*run_)(const TileStep& step, std::byte* const* addresses, const Tile& tile) = nullptr;
  std::array<Argument, 3> operands_{};
  int result_ = 0;
  bool is_per_row_ = false;
  // Whether the tile can be taken as one long row.
  bool is_flat_ = true;
  int64_t cost_ = 1;
  // The size in bytes of the elements that Select picks.
  int64_t width_ = 0;

  // `run_` uses one of these.
  UnaryLoop unary_;
  BinaryLoop binary_;
  ConvertLoop convert_ = nullptr;
  SelectLoop select_ = nullptr;
  ReduceLoops::Function reduce_ = nullptr;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_LOWERED_TILE_STEP_H_
