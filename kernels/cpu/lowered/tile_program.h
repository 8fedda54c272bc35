#ifndef PARTITA_KERNELS_CPU_LOWERED_TILE_PROGRAM_H_
#define PARTITA_KERNELS_CPU_LOWERED_TILE_PROGRAM_H_

#include <cstdint>
#include <vector>

#include "kernels/cpu/lowered/tile_step.h"

namespace partita {

// A FusedProgram with a size for its tiles, a place for each value and a loop for each instruction.
struct TileProgram {
  struct Place {
    enum class Kind : uint8_t { kInput, kOutput, kScratch };

    Kind kind = Kind::kScratch;
    // Of the op's input or output, or an offset in bytes.
    int index = 0;
    // From one tile's part to the next.
    int64_t tile_bytes = 0;
  };

  // A row that is copied to every row of a tile, so that loops need not stop at each.
  struct Spread {
    int from = 0;
    int to = 0;
    int64_t row_bytes = 0;
  };

  // A sum over the tiles. Steps add them up in `sums`, element by element.
  struct Total {
    int sums = 0;
    int output = 0;
    // The output's elements, and the bytes of each.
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
  // Those that differ from tile to tile.
  std::vector<int> moving_places;
  std::vector<Spread> spreads;
  std::vector<TileStep> steps;
  std::vector<Total> totals;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_LOWERED_TILE_PROGRAM_H_
