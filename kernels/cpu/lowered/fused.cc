// Runs a FusedProgram as a chain of the precompiled loops, over tiles that stay
// in the L1 cache.

#include <algorithm>

#include "absl/container/fixed_array.h"
#include "kernels/cpu/lowered/tile_program.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

using Place = TileProgram::Place;

struct alignas(Allocator::kAlignment) CacheLine {
  std::array<std::byte, Allocator::kAlignment> bytes;
};

// Adds up `rows` rows of partial sums, each of which has as many elements as the total.
void AddUp(const TileProgram::Total& total, const std::byte* sums, int64_t rows, std::byte* out) {
  if (total.count == 1) {
    total.loops.each_row(sums, 1, rows, rows, out);
  } else {
    total.loops.each_column(sums, rows, total.count, total.count, out);
  }
}

// Runs some of the tiles on one thread.
class TileRunner {
 public:
  TileRunner(const TileProgram& program, KernelContext& context)
      : program_(program),
        context_(context),
        scratch_(program.scratch_bytes / sizeof(CacheLine)),
        addresses_(program.places.size()) {
    for (size_t i = 0; i < addresses_.size(); ++i) addresses_[i] = StartOf(program.places[i]);
    for (const TileProgram::Spread& spread : program.spreads) {
      for (int64_t row = 0; row < program.tile_rows; ++row) {
        std::memcpy(addresses_[spread.to] + row * spread.row_bytes, addresses_[spread.from],
                    spread.row_bytes);
      }
    }
  }

  void RunTiles(int64_t begin, int64_t end) {
    for (const TileProgram::Total& total : program_.totals)
      std::memset(addresses_[total.sums], 0, program_.tile_size * total.width);
    for (int64_t tile = begin; tile < end; ++tile) {
      for (const int moving : program_.moving_places) {
        const Place& place = program_.places[moving];
        addresses_[moving] = StartOf(place) + tile * place.tile_bytes;
      }
      const int64_t size = std::min(program_.tile_size, program_.size - tile * program_.tile_size);
      const int64_t rows =
          size == program_.tile_size ? program_.tile_rows : size / program_.columns;
      for (const TileStep& step : program_.steps) {
        // A tile holds at least one row, however long.
        PollInterrupt(size * step.cost());
        step.Run(addresses_.data(), {.rows = rows, .columns = program_.columns, .size = size});
      }
    }
  }

  // Adds up the sums of the tiles last run.
  void Finish(const TileProgram::Total& total, std::byte* out) const {
    const int64_t rows = total.count == 1 ? program_.tile_size : program_.tile_rows;
    AddUp(total, addresses_[total.sums], rows, out);
  }

 private:
  std::byte* StartOf(const Place& place) {
    switch (place.kind) {
      case Place::Kind::kInput:
        // Steps only read these.
        return const_cast<std::byte*>(context_.input(place.index).data());
      case Place::Kind::kOutput:
        return context_.output(place.index).mutable_data();
      case Place::Kind::kScratch:
        break;
    }
    return reinterpret_cast<std::byte*>(scratch_.data()) + place.index;
  }

  static constexpr size_t kInlineLines = 512;
  static constexpr size_t kInlinePlaces = 128;

  const TileProgram& program_;
  KernelContext& context_;
  absl::FixedArray<CacheLine, kInlineLines> scratch_;
  absl::FixedArray<std::byte*, kInlinePlaces> addresses_;
};

// The tiles are summed in fixed parts, and then the parts are summed, so that the result does not
// depend on the number of threads.
absl::Status RunWithTotals(const TileProgram& program, KernelContext& context) {
  constexpr int64_t kLeastTilesPerPart = 8;
  constexpr int64_t kMostTilesPerPart = 256;
  constexpr int64_t kWantedParts = 16;
  const int64_t tiles_per_part =
      std::clamp(CeilDiv(program.tiles, kWantedParts), kLeastTilesPerPart, kMostTilesPerPart);
  const int64_t parts = CeilDiv(program.tiles, tiles_per_part);
  absl::InlinedVector<Tensor, 4> partial_sums;
  for (const TileProgram::Total& total : program.totals) {
    ASSIGN_OR_RETURN(partial_sums.emplace_back(),
                     context.Allocate(context.output_dtype(total.output), {parts, total.count}));
  }
  context.ParallelFor(parts, tiles_per_part * program.tile_cost, [&](int64_t begin, int64_t end) {
    TileRunner runner(program, context);
    for (int64_t part = begin; part < end; ++part) {
      runner.RunTiles(part * tiles_per_part, std::min(program.tiles, (part + 1) * tiles_per_part));
      for (size_t i = 0; i < program.totals.size(); ++i) {
        const TileProgram::Total& total = program.totals[i];
        runner.Finish(total, partial_sums[i].mutable_data() + part * total.count * total.width);
      }
    }
  });
  for (size_t i = 0; i < program.totals.size(); ++i) {
    const TileProgram::Total& total = program.totals[i];
    AddUp(total, partial_sums[i].data(), parts, context.output(total.output).mutable_data());
  }
  return absl::OkStatus();
}

absl::Status Run(const TileProgram& program, KernelContext& context) {
  context.ParallelFor(program.tiles, program.tile_cost, [&](int64_t begin, int64_t end) {
    TileRunner(program, context).RunTiles(begin, end);
  });
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeFused(const OpContext& op) {
  ASSIGN_OR_RETURN(TileProgram program, TileProgram::Of(op.operation()));
  const auto run = program.totals.empty() ? Run : RunWithTotals;
  return MakeKernel(run, std::move(program));
}

}  // namespace

void AddFusedKernels(KernelRegistry& kernels) { kernels.Add("Fused", MakeFused); }

}  // namespace partita
