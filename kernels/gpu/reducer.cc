#include "kernels/gpu/reducer.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_format.h"
#include "kernels/gpu/source.h"

namespace partita::gpu {
namespace {

constexpr int64_t kWarp = 32;
// This many blocks fill any GPU.
constexpr int64_t kWantedBlocks = 1024;
// A thread should combine at least kLeastPerLane elements. Once it would have twice kChunkPerLane,
// it pays to cut the axis into chunks.
constexpr int64_t kLeastPerLane = 4;
constexpr int64_t kChunkPerLane = 16;

int64_t PowerOfTwoUpTo(int64_t limit) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(1, limit))));
}

}  // namespace

Reducer::Reducer(std::string_view combine, DType dtype, const Shape& shape, const AxisSet& reduced,
                 int64_t divisor)
    : thunk_(KernelThunk(9, absl::StrFormat("Reduce<%s, %s>(words);", combine, TypeName(dtype)))),
      divisor_(divisor) {
  // Each run of reduced axes is reduced by itself, the innermost first.
  int64_t inner = 1;
  int64_t length = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (reduced[axis] || shape[axis] == 1) {
      length *= shape[axis];
      continue;
    }
    if (length > 1) AddPasses(shape.Product(0, axis + 1), length, inner);
    length = 1;
    inner *= shape[axis];
  }
  if (length > 1 || passes_.empty()) AddPasses(1, length, inner);
}

void Reducer::AddPasses(int64_t outer, int64_t length, int64_t inner) {
  Pass pass{.length = length, .inner = inner};
  const int64_t side_by_side = PowerOfTwoUpTo(std::min(2 * inner - 1, kWarp));
  pass.lanes = PowerOfTwoUpTo(std::min(length / kLeastPerLane, kMaxThreads / side_by_side));
  const int64_t blocks = CeilDiv(outer * inner, kMaxThreads / pass.lanes);
  const int64_t chunks = std::min(kWantedBlocks / blocks, length / (pass.lanes * kChunkPerLane));
  pass.chunk_length = CeilDiv(length, std::max<int64_t>(1, chunks));
  pass.chunks = CeilDiv(length, pass.chunk_length);
  pass.results = outer * pass.chunks * inner;
  passes_.push_back(pass);
  if (pass.chunks > 1) AddPasses(outer, pass.chunks, inner);
}

absl::Status Reducer::Run(Launcher& launcher, const Tensor& input, const Tensor& output) const {
  Tensor from = input;
  for (const Pass& pass : passes_) {
    const bool is_last = &pass == &passes_.back();
    ASSIGN_OR_RETURN(Tensor to, is_last ? output : launcher.Allocate(from.dtype(), {pass.results}));
    RETURN_IF_ERROR(launcher.Launch(thunk_, {&from, &to},
                                    {pass.results, pass.length, pass.inner, pass.chunks,
                                     pass.chunk_length, pass.lanes, is_last ? divisor_ : 1},
                                    CeilDiv(pass.results, kMaxThreads / pass.lanes)));
    from = std::move(to);
  }
  return absl::OkStatus();
}

}  // namespace partita::gpu
