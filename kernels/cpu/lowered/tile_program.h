#ifndef PARTITA_KERNELS_CPU_LOWERED_TILE_PROGRAM_H_
#define PARTITA_KERNELS_CPU_LOWERED_TILE_PROGRAM_H_

#include <cstdint>
#include <vector>

#include "kernels/cpu/lowered/tile_step.h"

namespace partita {

// A FusedProgram made ready for the CPU: it has a tile size, a buffer (Place) for each value, and a
// precompiled loop for each instruction.
struct TileProgram {
  struct Place {
    enum class Kind : uint8_t { kInput, kOutput, kScratch };

    Kind kind = Kind::kScratch;
    // The index of the op's input or output, or a byte offset into the scratch memory.
    int index = 0;
    // How far the address advances from one tile to the next.
    int64_t tile_bytes = 0;
  };

  // A broadcast row that is copied to every row of a scratch tile, so that a loop can treat the
  // tile as one long row.
  struct Spread {
    int from = 0;
    int to = 0;
    int64_t row_bytes = 0;
  };

  // A reduction across the tiles. Each tile is added, element by element, to the place `sums`.
  struct Total {
    int sums = 0;
    int output = 0;
    // The number of the output's elements, and the size of each in bytes.
    int64_t count = 0;
    int64_t width = 0;
    ReduceLoops loops;
  };

  static absl::StatusOr<TileProgram> Of(const Operation& operation);

  int64_t size = 0;
  int64_t columns = 0;
  int64_t tile_rows = 0;
  int64_t tile_size = 0;
  int64_t tiles = 0;
  // In the units of ParallelFor.
  int64_t tile_cost = 0;
  int64_t scratch_bytes = 0;

  std::vector<Place> places;
  // The places whose address differs from tile to tile.
  std::vector<int> moving_places;
  std::vector<Spread> spreads;
  std::vector<TileStep> steps;
  std::vector<Total> totals;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_LOWERED_TILE_PROGRAM_H_
