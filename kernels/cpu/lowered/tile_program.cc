#include "kernels/cpu/lowered/tile_program.h"

#include <algorithm>
#include <map>

namespace partita {
namespace {

using Granularity = FusedProgram::Granularity;
using Place = TileProgram::Place;

// Several tiles of this size fit in the L1 cache.
constexpr int64_t kTileBytes = 4096;

class TilePlanner {
 public:
  explicit TilePlanner(const Operation& operation)
      : operation_(operation), source_(*operation.fused) {}

  absl::StatusOr<TileProgram> Run() {
    ChooseTiles();
    for (int input = 0; input < std::ssize(source_.inputs); ++input) AddInput(input);
    last_reader_.resize(source_.inputs.size() + source_.instructions.size());
    for (const FusedProgram::Instruction& instruction : source_.instructions) {
      for (const int operand : instruction.operands) last_reader_[operand] = &instruction;
    }
    for (const FusedProgram::Instruction& instruction : source_.instructions)
      RETURN_IF_ERROR(AddInstruction(instruction));
    return std::move(program_);
  }

 private:
  void ChooseTiles() {
    int64_t widest = 1;
    for (const FusedProgram::Instruction& instruction : source_.instructions) {
      widest = std::max({widest, WidthOf(instruction.operation->inputs[0]),
                         WidthOf(instruction.operation->outputs[0])});
    }
    program_.size = source_.size;
    program_.columns = std::max<int64_t>(1, source_.columns);
    program_.tile_rows = std::clamp<int64_t>(kTileBytes / widest / program_.columns, 1,
                                             source_.size / program_.columns);
    program_.tile_size = program_.tile_rows * program_.columns;
    program_.tiles = CeilDiv(source_.size, program_.tile_size);
  }

  static int64_t WidthOf(const Port& port) { return static_cast<int64_t>(DTypeSize(port.dtype)); }

  int64_t CountInTile(Granularity granularity) const {
    if (granularity == Granularity::kAll) return program_.tile_size;
    return granularity == Granularity::kPerRow ? program_.tile_rows : 0;
  }

  int AddPlace(Place place) {
    const int index = static_cast<int>(program_.places.size());
    if (place.tile_bytes > 0 && program_.tiles > 1) program_.moving_places.push_back(index);
    program_.places.push_back(place);
    return index;
  }

  int NewScratch(int64_t bytes) {
    const int place = AddPlace({.index = static_cast<int>(program_.scratch_bytes)});
    program_.scratch_bytes += CeilDiv(bytes, Allocator::kAlignment) * Allocator::kAlignment;
    return place;
  }

  void AddInput(int input) {
    Granularity granularity = source_.inputs[input];
    const int64_t width = WidthOf(operation_.inputs[input]);
    int place = AddPlace({.kind = Place::Kind::kInput,
                          .index = input,
                          .tile_bytes = CountInTile(granularity) * width});
    constexpr int64_t kLongRow = 128;
    if (granularity == Granularity::kPerColumn && program_.columns < kLongRow &&
        program_.tiles > 2) {
      const int spread = NewScratch(program_.tile_size * width);
      program_.spreads.push_back(
          {.from = place, .to = spread, .row_bytes = program_.columns * width});
      place = spread;
      granularity = Granularity::kAll;
    }
    values_.push_back({.place = place, .granularity = granularity});
  }

  // Returns the index of the output that the next value is written to, or -1 if there is none.
  int FindOutput() const {
    const auto found =
        std::ranges::find(source_.outputs, std::ssize(values_), &FusedProgram::Output::value);
    return found == source_.outputs.end() ? -1 : static_cast<int>(found - source_.outputs.begin());
  }

  absl::Status AddTotal(const FusedProgram::Instruction& instruction) {
    const Port& port = instruction.operation->outputs[0];
    TileProgram::Total total{
        .sums = NewScratch(program_.tile_size * WidthOf(port)),
        .output = FindOutput(),
        .count = instruction.granularity == Granularity::kOne ? 1 : program_.columns,
        .width = WidthOf(port)};
    ASSIGN_OR_RETURN(total.loops, ReduceLoops::Find(Reducer::kSum, port.dtype));
    ASSIGN_OR_RETURN(const TileStep step,
                     TileStep::Accumulating(port.dtype, values_[instruction.operands[0]],
                                            {.place = total.sums}));
    program_.totals.push_back(total);
    program_.steps.push_back(step);
    program_.tile_cost += program_.tile_size;
    values_.emplace_back();
    return absl::OkStatus();
  }

  // Scratch is reused only for values of the same kind, which loops can compute in place.
  int PlaceResult(const FusedProgram::Instruction& instruction) {
    const int64_t width = WidthOf(instruction.operation->outputs[0]);
    const int64_t bytes = CountInTile(instruction.granularity) * width;
    if (const int output = FindOutput(); output >= 0)
      return AddPlace({.kind = Place::Kind::kOutput, .index = output, .tile_bytes = bytes});
    std::vector<int>& spare = spare_[{instruction.granularity, width}];
    if (spare.empty()) spare.push_back(NewScratch(bytes));
    const int place = spare.back();
    spare.pop_back();
    home_of_value_[static_cast<int>(values_.size())] = &spare;
    return place;
  }

  absl::Status AddInstruction(const FusedProgram::Instruction& instruction) {
    std::vector<TileStep::Argument> operands;
    for (const int operand : instruction.operands) {
      operands.push_back(values_[operand]);
      if (last_reader_[operand] != &instruction) continue;
      if (const auto home = home_of_value_.extract(operand))
        home.mapped()->push_back(values_[operand].place);
    }
    if (instruction.granularity == Granularity::kPerColumn ||
        instruction.granularity == Granularity::kOne)
      return AddTotal(instruction);

    const TileStep::Argument result{.place = PlaceResult(instruction),
                                    .granularity = instruction.granularity};
    ASSIGN_OR_RETURN(const TileStep step, TileStep::Of(*instruction.operation, operands, result));
    program_.steps.push_back(step);
    program_.tile_cost += step.cost() * std::max(CountInTile(result.granularity),
                                                 CountInTile(operands[0].granularity));
    values_.push_back(result);
    return absl::OkStatus();
  }

  const Operation& operation_;
  const FusedProgram& source_;
  TileProgram program_;
  std::vector<TileStep::Argument> values_;
  std::vector<const FusedProgram::Instruction*> last_reader_;
  // Free lists of scratch places, by extent and bytes per element.
  std::map<std::pair<Granularity, int64_t>, std::vector<int>> spare_;
  // For each value in scratch, the free list that its place returns to.
  std::map<int, std::vector<int>*> home_of_value_;
};

}  // namespace

absl::StatusOr<TileProgram> TileProgram::Of(const Operation& operation) {
  return TilePlanner(operation).Run();
}

}  // namespace partita
