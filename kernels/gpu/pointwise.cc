#include "kernels/gpu/pointwise.h"

#include <algorithm>
#include <limits>
#include <map>

#include "absl/strings/str_format.h"
#include "kernels/gpu/source.h"

namespace partita::gpu {
namespace {

// Each thread loads its operands for this many positions before it computes, which hides the
// latency of memory.
constexpr int kPositionsPerThread = 4;

constexpr char kPointwiseTemplate[] = R"(using Position = %s;
const Position count = static_cast<Position>(words[%d]);
ForThreads([&](int thread) {
  constexpr int kPositions = %d;
  const Position first = static_cast<Position>(BlockIndex() * kPositions * kMaxThreads + thread);
  %s
#pragma unroll
  for (int k = 0; k < kPositions; ++k) {
    const Position i = first + k * kMaxThreads;
    if (i < count) { %s }
  }
#pragma unroll
  for (int k = 0; k < kPositions; ++k) {
    const Position i = first + k * kMaxThreads;
    if (i < count) { %s }
  }
});)";

// Writes expressions for the operands' elements at position `i`. Sizes and strides go into the
// kernel's numbers, so one kernel serves all shapes of a kind.
class Addressing {
 public:
  explicit Addressing(const Operands& operands)
      : operands_(operands), first_word_(static_cast<int>(operands.size())) {
    const Dims& sizes = operands.front().view.dims;
    numbers_.push_back(Shape(sizes).num_elements());
    numbers_.insert(numbers_.end(), sizes.begin(), sizes.end());
  }

  const Numbers& numbers() const { return numbers_; }
  int words() const { return first_word_ + static_cast<int>(numbers_.size()); }

  std::string ElementOf(int operand) {
    return absl::StrFormat("Address<%s>(words, %d)[%s]", TypeName(operands_[operand].dtype),
                           operand, OffsetIn(operands_[operand].view));
  }

 private:
  std::string OffsetIn(const StridedView& view) {
    if (view.offset == 0 && view.strides == Dims{1}) return "i";
    if (view.offset == 0 && std::ranges::all_of(view.strides, std::logical_not())) return "0";
    const auto [layout, is_new] = layouts_.emplace(Join(Dims{view.offset}, view.strides), words());
    if (is_new) numbers_.insert(numbers_.end(), layout->first.begin(), layout->first.end());
    return absl::StrFormat("OffsetOf<%d>(i, words + %d, words + %d)", view.dims.size(),
                           first_word_ + 1, layout->second);
  }

  const Operands& operands_;
  const int first_word_;
  Numbers numbers_;
  // For each distinct offset and strides, the word of the kernel's argument at which they start.
  std::map<Dims, int> layouts_;
};

}  // namespace

void MergeAxes(Operands& operands) {
  const Dims sizes = operands.front().view.dims;
  Dims merged;
  std::vector<Dims> strides(operands.size());
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) continue;
    bool continues = !merged.empty();
    for (size_t i = 0; i < operands.size() && continues; ++i)
      continues = strides[i].back() == operands[i].view.strides[axis] * sizes[axis];
    if (!continues) merged.push_back(1);
    merged.back() *= sizes[axis];
    for (size_t i = 0; i < operands.size(); ++i) {
      strides[i].resize(merged.size());
      strides[i].back() = operands[i].view.strides[axis];
    }
  }
  for (size_t i = 0; i < operands.size(); ++i) {
    operands[i].view.dims = merged.empty() ? Dims{1} : merged;
    operands[i].view.strides = merged.empty() ? Dims{1} : strides[i];
  }
}

absl::StatusOr<Pointwise> Pointwise::Create(const Operands& inputs, const Operands& outputs,
                                            std::string_view body) {
  if (std::ranges::count(outputs.front().view.dims, 0) > 0) return Pointwise();
  Operands operands = inputs;
  operands.insert(operands.end(), outputs.begin(), outputs.end());
  MergeAxes(operands);
  Addressing addressing(operands);

  std::string registers;
  std::string loads;
  std::string names;
  std::string stores;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const std::string_view type = TypeName(inputs[i].dtype);
    absl::StrAppendFormat(&registers, "%s loaded%d[kPositions];\n", type, i);
    absl::StrAppendFormat(&loads, "loaded%d[k] = %s;\n", i, addressing.ElementOf(i));
    absl::StrAppendFormat(&names, "const %s x%d = loaded%d[k];\n", type, i, i);
  }
  for (int i = 0; i < std::ssize(outputs); ++i) {
    absl::StrAppendFormat(&names, "%s y%d;\n", TypeName(outputs[i].dtype), i);
    absl::StrAppendFormat(&stores, "%s = y%d;\n", addressing.ElementOf(std::ssize(inputs) + i), i);
  }
  if (addressing.words() > kMaxWords) return Declined();

  Pointwise pointwise;
  pointwise.numbers_ = addressing.numbers();
  const int64_t count = pointwise.numbers_[0];
  pointwise.blocks_ = CeilDiv(count, kPositionsPerThread * kMaxThreads);
  // A GPU divides 32 bits much faster than 64.
  const char* position = count <= std::numeric_limits<int32_t>::max() ? "unsigned" : "Index";
  pointwise.thunk_ =
      KernelThunk(addressing.words(), absl::StrFormat(kPointwiseTemplate, position, operands.size(),
                                                      kPositionsPerThread, registers, loads,
                                                      absl::StrCat(names, body, "\n", stores)));
  return pointwise;
}

Pointwise Pointwise::Zeros(DType dtype, const Shape& shape) {
  return Create({}, {Operand::Dense(dtype, shape)}, "y0 = {};").value();
}

absl::Status Pointwise::Run(Launcher& launcher, const Tensors& tensors) const {
  return blocks_ == 0 ? absl::OkStatus() : launcher.Launch(thunk_, tensors, numbers_, blocks_);
}

Tensors InputsAndOutputs(KernelContext& context, int first_input) {
  Tensors tensors(context.inputs().begin() + first_input, context.inputs().end());
  for (int i = 0; i < context.num_outputs(); ++i) tensors.push_back(&context.output(i));
  return tensors;
}

Kernel PointwiseKernel(Pointwise pointwise, int first_input) {
  return [pointwise = std::move(pointwise), first_input](KernelContext& context) {
    return pointwise.Run(LauncherOf(context), InputsAndOutputs(context, first_input));
  };
}

}  // namespace partita::gpu
