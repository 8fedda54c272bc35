#include "kernels/cpu/simd/loops.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "kernels/cpu/simd/loop_table.h"

namespace partita {
namespace {

constexpr int64_t kTileFloats = 512;
using FloatTile = std::array<float, kTileFloats>;

// Rows of fewer bytes than this spend most of their time on partial vectors.
constexpr size_t kShortRowBytes = 256;
constexpr size_t kLongRowBytes = 2048;
// Below this, building a long row costs more than it saves.
constexpr int64_t kFewestRowsToJoin = 64;

using LoopIndex = absl::flat_hash_map<std::pair<std::string_view, DType>, LoopRow>;

LoopIndex IndexAllLoops() {
  LoopTable table;
  AddScalarLoops(table);
  AddSpecialLoops(table);
  AddVectorUnaryLoops(table);
  AddVectorBinaryLoops(table);
  LoopIndex index;
  for (const LoopRow& row : table.rows()) index[{row.op, row.dtype}] = row;
  return index;
}

// Maps ops that compute the same as another to that one.
std::string_view CanonicalName(std::string_view op) {
  if (op == "AddV2" || op == "BiasAdd" || op == "BiasAddV1") return "Add";
  if (op == "RealDiv") return "Div";
  if (op == "TruncateMod") return "Mod";
  if (op == "Inv") return "Reciprocal";
  if (op == "InvGrad") return "ReciprocalGrad";
  if (op == "Rint") return "Round";
  return op;
}

const LoopRow* FindRow(std::string_view op, DType dtype) {
  static const absl::NoDestructor<LoopIndex> kIndex(IndexAllLoops());
  const DType computed = kHalfTypes.contains(dtype) ? DType::kFloat32 : dtype;
  const auto found = kIndex->find(std::pair(CanonicalName(op), computed));
  return found == kIndex->end() ? nullptr : &found->second;
}

absl::Status NoLoop(std::string_view op, DType dtype) {
  return Unimplemented("there is no elementwise ", op, " for dtype ", dtype);
}

const std::byte* Offset(const void* data, int64_t elements, size_t size) {
  return static_cast<const std::byte*>(data) + elements * size;
}

std::byte* Offset(void* data, int64_t elements, size_t size) {
  return static_cast<std::byte*>(data) + elements * size;
}

bool IsSharedRow(const Operand& operand) { return !operand.repeats && operand.row_stride == 0; }

bool IsDense(const Operand& operand, int64_t cols) {
  return !operand.repeats && operand.row_stride == cols;
}

}  // namespace

void LoopTable::Add(std::string_view op, DType dtype, DType result, int64_t cost,
                    UnaryFunction function) {
  rows_.push_back({.op = op, .dtype = dtype, .result = result, .cost = cost, .unary = function});
}

void LoopTable::Add(std::string_view op, DType dtype, DType result, int64_t cost,
                    BinaryFunction function, BinaryLoop::Checker checker) {
  rows_.push_back({.op = op,
                   .dtype = dtype,
                   .result = result,
                   .cost = cost,
                   .binary = function,
                   .checker = checker});
}

absl::Status ElementLoop::Describe(DType dtype, DType result, int64_t cost, float parameter) {
  output_dtype_ = result;
  cost_ = cost;
  parameter_ = parameter;
  if (kHalfTypes.contains(dtype)) {
    ASSIGN_OR_RETURN(widen_, FindConvertLoop(dtype, DType::kFloat32));
    cost_ += 2;
    if (result == DType::kFloat32) {
      ASSIGN_OR_RETURN(narrow_, FindConvertLoop(DType::kFloat32, dtype));
      output_dtype_ = dtype;
    }
  }
  input_size_ = DTypeSize(dtype);
  output_size_ = DTypeSize(output_dtype_);
  return absl::OkStatus();
}

absl::StatusOr<UnaryLoop> UnaryLoop::Find(std::string_view op, DType dtype, float parameter) {
  const LoopRow* row = FindRow(op, dtype);
  if (row == nullptr || row->unary == nullptr) return NoLoop(op, dtype);
  UnaryLoop loop;
  RETURN_IF_ERROR(loop.Describe(dtype, row->result, row->cost, parameter));
  loop.function_ = row->unary;
  return loop;
}

void UnaryLoop::RunWidened(const void* x, void* out, int64_t count) const {
  FloatTile tile;
  for (int64_t begin = 0; begin < count; begin += kTileFloats) {
    const int64_t length = std::min(kTileFloats, count - begin);
    void* target = Offset(out, begin, output_size());
    widen()(Offset(x, begin, input_size()), tile.data(), length);
    function_(tile.data(), narrow() != nullptr ? tile.data() : target, length, parameter());
    if (narrow() != nullptr) narrow()(tile.data(), target, length);
  }
}

absl::StatusOr<BinaryLoop> BinaryLoop::Find(std::string_view op, DType dtype, float parameter) {
  const LoopRow* row = FindRow(op, dtype);
  if (row == nullptr || row->binary == nullptr) return NoLoop(op, dtype);
  // Only these two results can be made from tiles of float.
  const bool can_widen = row->result == DType::kFloat32 || row->result == DType::kBool;
  if (kHalfTypes.contains(dtype) && !can_widen) return NoLoop(op, dtype);
  BinaryLoop loop;
  RETURN_IF_ERROR(loop.Describe(dtype, row->result, row->cost, parameter));
  loop.function_ = row->binary;
  loop.checker_ = row->checker;
  loop.is_plain_ = IsPlain(dtype);
  return loop;
}

absl::Status BinaryLoop::Apply(const void* a, const void* b, void* out, int64_t count) const {
  RETURN_IF_ERROR(Check(b, count));
  Run(a, b, out, count);
  return absl::OkStatus();
}

void BinaryLoop::RunRows(const BinaryBlock& block) const {
  if (block.cols == 0) return;
  if (is_plain_ && block.rows >= kFewestRowsToJoin && block.cols * input_size() < kShortRowBytes) {
    if (IsSharedRow(block.b) && IsDense(block.a, block.cols)) {
      return RunShortRows(block, &BinaryBlock::b);
    }
    if (IsSharedRow(block.a) && IsDense(block.b, block.cols)) {
      return RunShortRows(block, &BinaryBlock::a);
    }
  }
  RunDirect(block);
}

// Broadcasts a short row faster, by repeating it into a long one and treating many rows as one.
void BinaryLoop::RunShortRows(const BinaryBlock& block, Operand BinaryBlock::* shared_row) const {
  const size_t row_bytes = block.cols * input_size();
  // A power of two, so that long rows tend to be whole vectors.
  int64_t joined = 1;
  alignas(Allocator::kAlignment) std::array<std::byte, kLongRowBytes> long_row;
  std::memcpy(long_row.data(), (block.*shared_row).data, row_bytes);
  for (; 2 * joined * row_bytes <= kLongRowBytes && 2 * joined <= block.rows; joined *= 2) {
    std::memcpy(long_row.data() + joined * row_bytes, long_row.data(), joined * row_bytes);
  }

  BinaryBlock part = block;
  Operand& dense = shared_row == &BinaryBlock::a ? part.b : part.a;
  (part.*shared_row).data = long_row.data();
  part.rows = block.rows / joined;
  part.cols = block.cols * joined;
  dense.row_stride = part.cols;
  RunDirect(part);

  const int64_t done = part.rows * part.cols;
  dense.data = Offset(dense.data, done, input_size());
  part.out = Offset(part.out, done, output_size());
  part.rows = 1;
  part.cols = block.rows * block.cols - done;
  if (part.cols > 0) RunDirect(part);
}

void BinaryLoop::RunDirect(const BinaryBlock& block) const {
  if (widen() == nullptr) return function_(block, parameter());
  RunWidened(block);
}

void BinaryLoop::RunWidened(const BinaryBlock& block) const {
  FloatTile a_tile;
  FloatTile b_tile;
  FloatTile out_tile;
  for (int64_t row = 0; row < block.rows; ++row) {
    for (int64_t col = 0; col < block.cols; col += kTileFloats) {
      const int64_t length = std::min(kTileFloats, block.cols - col);
      const auto widened = [&](const Operand& operand, FloatTile& tile) {
        const int64_t first = row * operand.row_stride + (operand.repeats ? 0 : col);
        widen()(Offset(operand.data, first, input_size()), tile.data(),
                operand.repeats ? 1 : length);
        return Operand{.data = tile.data(), .repeats = operand.repeats};
      };
      void* target = Offset(block.out, row * block.cols + col, output_size());
      function_({.a = widened(block.a, a_tile),
                 .b = widened(block.b, b_tile),
                 .out = narrow() != nullptr ? out_tile.data() : target,
                 .cols = length},
                parameter());
      if (narrow() != nullptr) narrow()(out_tile.data(), target, length);
    }
  }
}

}  // namespace partita
