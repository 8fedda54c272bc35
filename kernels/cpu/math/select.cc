// Kernels for Select and SelectV2.

#include "kernels/cpu/math/select.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include "kernels/cpu/common/broadcast_blocks.h"
#include "kernels/cpu/common/strided_copy.h"
#include "kernels/cpu/simd/simd_targets.h"
#include "kernels/cpu/text/strings.h"
#include "kernels/framework/kernel.h"
#include "tensor/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/math/select.cc"
#include "hwy/foreach_target.h"
// These must follow foreach_target.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace partita::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Processes as much of a row as fills whole vectors, and returns the number of elements done.
template <typename Word>
int64_t SelectVectors(const bool* condition, const Operand& t, const Operand& e, void* out,
                      int64_t count) {
  const hn::ScalableTag<Word> d;
  const hn::Rebind<uint8_t, decltype(d)> bytes;
  const int64_t lanes = hn::Lanes(d);
  const auto* t_row = static_cast<const Word*>(t.data);
  const auto* e_row = static_cast<const Word*>(e.data);
  const auto t_first = hn::Set(d, *t_row);
  const auto e_first = hn::Set(d, *e_row);
  const bool t_repeats = t.repeats;
  const bool e_repeats = e.repeats;
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    const auto flags = hn::LoadU(bytes, reinterpret_cast<const uint8_t*>(condition) + i);
    const auto chosen = hn::IfThenElse(hn::Eq(hn::PromoteTo(d, flags), hn::Zero(d)),
                                       e_repeats ? e_first : hn::LoadU(d, e_row + i),
                                       t_repeats ? t_first : hn::LoadU(d, t_row + i));
    hn::StoreU(chosen, d, static_cast<Word*>(out) + i);
  }
  return i;
}

}  // namespace
}  // namespace partita::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace partita {
namespace {

HWY_EXPORT_T(SelectWords, SelectVectors<uint32_t>);
HWY_EXPORT_T(SelectDoubleWords, SelectVectors<uint64_t>);

template <typename T>
void SelectRow(const Operand& condition, const Operand& t, const Operand& e, void* row,
               int64_t count) {
  T* out = static_cast<T*>(row);
  const auto* flags = static_cast<const bool*>(condition.data);
  if (condition.repeats) {
    const Operand& chosen = *flags ? t : e;
    const auto* values = static_cast<const T*>(chosen.data);
    if (chosen.repeats) {
      std::fill_n(out, count, T(*values));
    } else if (values != out) {
      std::copy_n(values, count, out);
    }
    return;
  }
  int64_t done = 0;
  if constexpr (std::is_same_v<T, uint32_t>) {
    done = HWY_DYNAMIC_DISPATCH_T(SelectWords)(flags, t, e, out, count);
  } else if constexpr (std::is_same_v<T, uint64_t>) {
    done = HWY_DYNAMIC_DISPATCH_T(SelectDoubleWords)(flags, t, e, out, count);
  }
  for (int64_t i = done; i < count; ++i) {
    const Operand& chosen = flags[i] ? t : e;
    out[i] = static_cast<const T*>(chosen.data)[chosen.repeats ? 0 : i];
  }
}

template <typename T>
Operand RowOf(const Dims& strides, const T* data, int64_t row) {
  Operand operand = OperandAt(strides, data);
  operand.data = data + row * operand.row_stride;
  return operand;
}

// A broadcast may copy one long string many times.
absl::Status RequireStringMemory(KernelContext& context) {
  for (const int i : {1, 2}) {
    const Tensor& input = context.input(i);
    const int64_t bytes = HeapBytes(DType::kString, input.data(), input.size());
    RETURN_IF_ERROR(context.RequireMemory(context.output(0).size() / input.size(), bytes));
  }
  return absl::OkStatus();
}

template <typename T>
absl::Status Select(const BroadcastLayout& layout, KernelContext& context) {
  if constexpr (std::is_same_v<T, std::string>) RETURN_IF_ERROR(RequireStringMemory(context));
  const auto run_block = [&](const BroadcastBlock<3>& block) {
    const bool* condition = context.input(0).data<bool>() + block.offsets[0];
    const T* t = context.input(1).data<T>() + block.offsets[1];
    const T* e = context.input(2).data<T>() + block.offsets[2];
    T* out = context.output(0).mutable_data<T>() + block.first;
    for (int64_t row = 0; row < block.rows; ++row) {
      SelectRow<T>(RowOf(layout.strides[0], condition, row), RowOf(layout.strides[1], t, row),
                   RowOf(layout.strides[2], e, row), out + row * block.cols, block.cols);
    }
  };
  const int64_t cost = 2 + LongestString(context.input(1)) + LongestString(context.input(2));
  context.ParallelFor(context.output(0).size(), cost, [&](int64_t begin, int64_t end) {
    ForEachBlock<3>(layout, begin, end, run_block);
  });
  return absl::OkStatus();
}

// Plain elements are only moved, so one type stands for all of its width.
DType StandIn(DType dtype) {
  if (!IsPlain(dtype)) return dtype;
  switch (DTypeSize(dtype)) {
    case 1:
      return DType::kUInt8;
    case 2:
      return DType::kUInt16;
    case 4:
      return DType::kUInt32;
    case 8:
      return DType::kUInt64;
    default:
      return DType::kComplex128;
  }
}

using StandIns = ObjectTypes::With<uint8_t, uint16_t, uint32_t, uint64_t, Complex128>;

absl::StatusOr<Kernel> MakeSelectWith(const OpContext& op, const Shape& condition) {
  ASSIGN_OR_RETURN(const auto select, Dispatch<StandIns>(StandIn(op.dtype(1)),
                                                         []<typename T>() { return &Select<T>; }));
  return MakeKernel(
      select, BroadcastLayout::Of(op.output_shape(0), {&condition, &op.shape(1), &op.shape(2)}));
}

// Unlike SelectV2, Select aligns its condition with the first axes rather than the last.
absl::StatusOr<Kernel> MakeSelect(const OpContext& op) {
  Dims dims = op.shape(0).dims();
  dims.resize(op.rank(1), 1);
  return MakeSelectWith(op, Shape(std::move(dims)));
}

absl::StatusOr<Kernel> MakeSelectV2(const OpContext& op) { return MakeSelectWith(op, op.shape(0)); }

}  // namespace

absl::StatusOr<SelectLoop> FindSelectLoop(DType dtype) {
  return Dispatch<StandIns>(StandIn(dtype), []<typename T>() { return &SelectRow<T>; });
}

void AddSelectKernels(KernelRegistry& kernels) {
  kernels.Add("Select", MakeSelect);
  kernels.Add("SelectV2", MakeSelectV2);
}

}  // namespace partita
#endif
