#include "server/compiler/arena.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <set>

#include "kernels/framework/op_role.h"
#include "kernels/framework/strided_view.h"

namespace partita {
namespace {

// Larger tensors are allocated separately, so that running out of memory names their node.
constexpr int64_t kMaxPlacedElements = int64_t{1} << 23;

// A best-fit allocator of offsets, which merges adjacent free ranges.
class RangeAllocator {
 public:
  int64_t end() const { return end_; }

  int64_t Take(int64_t bytes) {
    const auto fit = by_size_.lower_bound({bytes, 0});
    if (fit != by_size_.end()) {
      const auto [size, offset] = *fit;
      Remove(by_offset_.find(offset));
      if (size > bytes) Insert(offset + bytes, size - bytes);
      return offset;
    }
    int64_t offset = end_;
    if (!by_offset_.empty()) {
      const auto last = std::prev(by_offset_.end());
      if (last->first + last->second == end_) {
        offset = last->first;
        Remove(last);
      }
    }
    end_ = offset + bytes;
    return offset;
  }

  void Give(int64_t offset, int64_t bytes) {
    if (const auto next = by_offset_.find(offset + bytes); next != by_offset_.end()) {
      bytes += next->second;
      Remove(next);
    }
    if (auto previous = by_offset_.lower_bound(offset); previous != by_offset_.begin()) {
      --previous;
      if (previous->first + previous->second == offset) {
        offset = previous->first;
        bytes += previous->second;
        Remove(previous);
      }
    }
    Insert(offset, bytes);
  }

 private:
  void Insert(int64_t offset, int64_t bytes) {
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }
  void Remove(std::map<int64_t, int64_t>::iterator range) {
    by_size_.erase({range->second, range->first});
    by_offset_.erase(range);
  }

  int64_t end_ = 0;
  // The free ranges.
  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
};

bool IsReshape(const Step& step) { return step.bound && step.operation->def->Is(kReshapesInput); }

// Whether the step moves so few bytes that its kernel copies them instead of returning a view.
bool OnlyCopies(const Step& step) {
  const OpRole role = step.operation->def->role;
  if (role != OpRole::kMove && role != OpRole::kTranspose && role != OpRole::kBroadcast)
    return false;
  const auto width = static_cast<int64_t>(DTypeSize(step.operation->outputs[0].dtype));
  return std::ranges::all_of(step.bound.value().output_shapes(),
                             [&](const std::optional<Shape>& shape) {
                               return shape && shape->num_elements() * width < kLeastSharedBytes;
                             });
}

// Whether the kernel fills the output buffers that it is given, and keeps no reference to an input.
// Kernels for 16-bit floats and for objects may replace their outputs.
bool SharesNothing(const Step& step) {
  const auto is_ordinary = [](const Port& port) {
    return kPlainTypes.contains(port.dtype) && !kHalfTypes.contains(port.dtype);
  };
  return step.kind == Step::Kind::kOp && step.bound &&
         (step.operation->def->Is(kNoAliasing) || OnlyCopies(step)) &&
         std::ranges::all_of(step.operation->inputs, is_ordinary) &&
         std::ranges::all_of(step.operation->outputs, is_ordinary);
}

class ArenaPlanner {
 public:
  explicit ArenaPlanner(Plan& plan) : plan_(plan), slots_(plan.num_slots) {
    for (int slot = 0; slot < plan.num_slots; ++slot) slots_[slot].owner = slot;
  }

  void Run() {
    FindLifetimes();
    for (int index = 0; index < std::ssize(plan_.steps); ++index) PlaceOutputs(index);
    plan_.arena_bytes = ranges_.end();
    for (Step& step : plan_.steps) StopReleasing(step);
    std::erase_if(plan_.steps,
                  [&](const Step& step) { return IsReshape(step) && IsPlaced(step.first_output); });
  }

 private:
  struct Slot {
    // The slot whose buffer this one uses, which differs for a reshape. The other members are valid
    // only in the owner.
    int owner = 0;
    // Zero unless it is in the arena.
    int64_t bytes = 0;
    int64_t offset = 0;
    int last_step = 0;
    bool holds_range = false;
  };

  Slot& OwnerOf(int slot) { return slots_[slots_[slot].owner]; }
  bool IsPlaced(int slot) { return OwnerOf(slot).bytes > 0; }

  void FindLifetimes() {
    for (int index = 0; index < std::ssize(plan_.steps); ++index) {
      const Step& step = plan_.steps[index];
      const std::span<Location> operands = plan_.OperandsOf(step);
      if (IsReshape(step)) {
        if (!operands[0].is_constant)
          slots_[step.first_output].owner = slots_[operands[0].index].owner;
        continue;
      }
      const bool shares_nothing = SharesNothing(step);
      for (const Location& operand : operands) {
        if (operand.is_constant) continue;
        OwnerOf(operand.index).last_step = index;
        if (!shares_nothing) OwnerOf(operand.index).bytes = 0;
      }
      if (shares_nothing) MeasureOutputs(index);
    }
    for (const Location& result : plan_.results) {
      if (!result.is_constant) OwnerOf(result.index).bytes = 0;
    }
  }

  void MeasureOutputs(int index) {
    const Step& step = plan_.steps[index];
    for (int i = 0; i < std::min<int>(64, std::ssize(step.operation->outputs)); ++i) {
      const std::optional<Shape>& shape = step.bound.value().output_shapes()[i];
      if (!shape || shape->num_elements() > kMaxPlacedElements) continue;
      const int64_t bytes = shape->num_elements() * DTypeSize(step.operation->outputs[i].dtype);
      Slot& slot = slots_[step.first_output + i];
      slot.bytes = CeilDiv(bytes, Allocator::kAlignment) * Allocator::kAlignment;
      slot.last_step = index;
    }
  }

  // Finds an input whose buffer the output can take over in place. The input must die with the
  // step, and must not alias another of the step's inputs.
  Slot* FindDonor(int index, int output) {
    const Step& step = plan_.steps[index];
    const std::span<Location> operands = plan_.OperandsOf(step);
    for (uint64_t donors = step.bound.value().DonorsOf(output); donors != 0; donors &= donors - 1) {
      const Location& operand = operands[std::countr_zero(donors)];
      if (operand.is_constant) continue;
      Slot& donor = OwnerOf(operand.index);
      const auto is_donor = [&](const Location& other) {
        return !other.is_constant && &OwnerOf(other.index) == &donor;
      };
      if (donor.holds_range && donor.last_step == index &&
          std::ranges::count_if(operands, is_donor) == 1)
        return &donor;
    }
    return nullptr;
  }

  void PlaceOutputs(int index) {
    Step& step = plan_.steps[index];
    const int outputs = static_cast<int>(step.operation->outputs.size());
    for (int i = 0; i < outputs; ++i) {
      if (!IsPlaced(step.first_output + i)) continue;
      Slot& slot = OwnerOf(step.first_output + i);
      if (!IsReshape(step)) {
        Slot* donor = FindDonor(index, i);
        slot.offset = donor != nullptr ? donor->offset : ranges_.Take(slot.bytes);
        if (donor != nullptr) donor->holds_range = false;
        slot.holds_range = true;
        step.placed |= uint64_t{1} << i;
      }
      plan_.placements.push_back(
          {.slot = step.first_output + i,
           .source = slot.owner,
           .offset = slot.offset,
           .description = Tensor::MetadataOnly(step.operation->outputs[i].dtype,
                                               step.bound.value().output_shapes()[i].value())});
    }
    for (int i = 0; i < outputs; ++i) FreeIfDead(step.first_output + i, index);
    for (const Location& operand : plan_.OperandsOf(step)) {
      if (!operand.is_constant) FreeIfDead(operand.index, index);
    }
  }

  void FreeIfDead(int slot, int index) {
    Slot& owner = OwnerOf(slot);
    if (owner.last_step == index && std::exchange(owner.holds_range, false))
      ranges_.Give(owner.offset, owner.bytes);
  }

  // A slot in the arena keeps its tensor from call to call, so no step may move or release it.
  void StopReleasing(Step& step) {
    step.releases.erase(std::remove_if(step.releases.begin(), step.releases.end(),
                                       [&](int slot) { return IsPlaced(slot); }),
                        step.releases.end());
    const std::span<Location> operands = plan_.OperandsOf(step);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i].is_constant || !IsPlaced(operands[i].index)) continue;
      operands[i].is_last_use = false;
      if (i < 64) step.donated &= ~(uint64_t{1} << i);
    }
  }

  Plan& plan_;
  std::vector<Slot> slots_;
  RangeAllocator ranges_;
};

}  // namespace

void LayOutArena(Plan& plan) { ArenaPlanner(plan).Run(); }

}  // namespace partita
