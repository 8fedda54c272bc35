// Kernels for the elementwise ops, and for BiasAdd, AddN, ClipByValue, CheckNumerics and Cast. They
// handle broadcasting and threads; the arithmetic is in the loops of simd/loops.h.

#include "kernels/ops/math/elementwise.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <string>

#include "kernels/cpu/common/broadcast_blocks.h"
#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/strided_copy.h"
#include "kernels/cpu/control/tensor_list.h"
#include "kernels/cpu/simd/loops.h"
#include "kernels/cpu/simd/loops_special.h"
#include "kernels/cpu/text/strings.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"
#include "tensor/summary.h"

namespace partita {
namespace {

// Holds intermediate results while they are in the first-level cache.
struct alignas(Allocator::kAlignment) Tile {
  static constexpr int64_t kBytes = 4096;
  std::array<std::byte, kBytes> bytes;
};

absl::Status Unary(const UnaryLoop& loop, KernelContext& context) {
  const std::byte* x = context.input(0).data();
  std::byte* out = context.output(0).mutable_data();
  context.ParallelFor(context.input(0).size(), loop.cost(), [&](int64_t begin, int64_t end) {
    loop.Run(x + begin * loop.input_size(), out + begin * loop.output_size(), end - begin);
  });
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeUnary(const OpContext& op) {
  ASSIGN_OR_RETURN(const UnaryLoop loop,
                   UnaryLoop::Find(op.name(), op.dtype(0), LoopParameter(op.attrs())));
  return MakeKernel(Unary, loop);
}

struct BinaryParams {
  BinaryLoop loop;
  BroadcastLayout layout;
};

absl::Status Binary(const BinaryParams& params, KernelContext& context) {
  const BinaryLoop& loop = params.loop;
  const BroadcastLayout& layout = params.layout;
  const std::byte* a = context.input(0).data();
  const std::byte* b = context.input(1).data();
  std::byte* out = context.output(0).mutable_data();
  if (loop.can_fail()) RETURN_IF_ERROR(loop.Check(b, context.input(1).size()));
  const auto run_block = [&](const BroadcastBlock<2>& block) {
    loop.Run({.a = OperandAt(layout.strides[0], a + block.offsets[0] * loop.input_size()),
              .b = OperandAt(layout.strides[1], b + block.offsets[1] * loop.input_size()),
              .out = out + block.first * loop.output_size(),
              .rows = block.rows,
              .cols = block.cols});
  };
  const int64_t cost =
      loop.cost() + LongestString(context.input(0)) + LongestString(context.input(1));
  context.ParallelFor(context.output(0).size(), cost, [&](int64_t begin, int64_t end) {
    ForEachBlock<2>(layout, begin, end, run_block);
  });
  return absl::OkStatus();
}

absl::Status JoinStrings(const BinaryParams& params, KernelContext& context) {
  for (const Tensor* input : context.inputs()) {
    const int64_t bytes = HeapBytes(DType::kString, input->data(), input->size());
    // The bytes are doubled to leave room for the other input's share.
    RETURN_IF_ERROR(context.RequireMemory(context.output(0).size() / input->size(), 2 * bytes));
  }
  return Binary(params, context);
}

// `b_shape` is the second input's shape, as it lines up with the first.
absl::StatusOr<Kernel> MakeBroadcast(const OpContext& op, const Shape& b_shape) {
  ASSIGN_OR_RETURN(const BinaryLoop loop,
                   BinaryLoop::Find(op.name(), op.dtype(0), LoopParameter(op.attrs())));
  return MakeKernel(
      op.output_dtype(0) == DType::kString ? JoinStrings : Binary,
      {.loop = loop, .layout = BroadcastLayout::Of(op.output_shape(0), {&op.shape(0), &b_shape})});
}

absl::StatusOr<Kernel> MakeBinary(const OpContext& op) { return MakeBroadcast(op, op.shape(1)); }

absl::StatusOr<Kernel> MakeBiasAdd(const OpContext& op) {
  Dims dims(op.rank(0), 1);
  dims[BiasAxis(op)] = op.shape(1)[0];
  return MakeBroadcast(op, Shape(std::move(dims)));
}

absl::Status ConstantAnswer(const bool& answer, KernelContext& context) {
  *context.output(0).mutable_data<bool>() = answer;
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeEquality(const OpContext& op) {
  if (CanBroadcast(op.shape(0), op.shape(1))) return MakeBinary(op);
  return MakeKernel(ConstantAnswer, op.name() == "NotEqual");
}

void CopyFirstInput(KernelContext& context) {
  const Tensor& input = context.input(0);
  Tensor& output = context.output(0);
  if (input.data() == output.data()) return;
  InterruptibleCopy(input.dtype(), input.data(), output.mutable_data(), input.size());
}

// The output may share its buffer with any input, so only the last addition writes to it.
absl::Status AddN(const BinaryLoop& add, KernelContext& context) {
  const int count = context.num_inputs();
  if (count == 1) {
    CopyFirstInput(context);
    return absl::OkStatus();
  }
  const int64_t size = add.input_size();
  const int64_t tile_length = Tile::kBytes / size;
  std::byte* out = context.output(0).mutable_data();
  const int64_t cost = add.cost() * (count - 1);
  context.ParallelFor(context.output(0).size(), cost, [&](int64_t begin, int64_t end) {
    Tile tile;
    for (int64_t first = begin; first < end; first += tile_length) {
      const std::byte* sum = context.input(0).data() + first * size;
      for (int i = 1; i < count; ++i) {
        std::byte* target = i + 1 < count ? tile.bytes.data() : out + first * size;
        add.Run(sum, context.input(i).data() + first * size, target,
                std::min(tile_length, end - first));
        sum = target;
      }
    }
  });
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeAddN(const OpContext& op) {
  if (op.dtype(0) == DType::kVariant) return MakeVariantSum(op);
  ASSIGN_OR_RETURN(const BinaryLoop add, BinaryLoop::Find("Add", op.dtype(0)));
  return MakeKernel(AddN, add);
}

struct ClipParams {
  BinaryLoop minimum;
  BinaryLoop maximum;
  // A complex number is clipped as a row of two reals.
  int64_t parts = 1;
};

absl::Status Clip(const ClipParams& params, KernelContext& context) {
  const int64_t parts = params.parts;
  const int64_t size = params.minimum.input_size() * parts;
  const int64_t tile_length = Tile::kBytes / size;
  const auto bound = [&](const Tensor& tensor, int64_t first) -> Operand {
    if (tensor.rank() == 0) return {.data = tensor.data(), .repeats = parts == 1};
    return {.data = tensor.data() + first * size, .row_stride = parts};
  };
  context.ParallelFor(context.output(0).size(), 2, [&](int64_t begin, int64_t end) {
    Tile tile;
    for (int64_t first = begin; first < end; first += tile_length) {
      const int64_t length = std::min(tile_length, end - first);
      BinaryBlock block{.a = {.data = context.input(0).data() + first * size, .row_stride = parts},
                        .b = bound(context.input(2), first),
                        .out = tile.bytes.data(),
                        .rows = parts == 1 ? 1 : length,
                        .cols = parts == 1 ? length : parts};
      params.minimum.Run(block);
      block.a.data = tile.bytes.data();
      block.b = bound(context.input(1), first);
      block.out = context.output(0).mutable_data() + first * size;
      params.maximum.Run(block);
    }
  });
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeClip(const OpContext& op) {
  ClipParams params;
  DType dtype = op.dtype(0);
  if (kComplexTypes.contains(dtype)) {
    dtype = PartDType(dtype);
    params.parts = 2;
  }
  const bool is_float = kFloatTypes.contains(dtype);
  ASSIGN_OR_RETURN(params.minimum, BinaryLoop::Find(is_float ? "ClipAbove" : "Minimum", dtype));
  ASSIGN_OR_RETURN(params.maximum, BinaryLoop::Find(is_float ? "ClipBelow" : "Maximum", dtype));
  return MakeKernel(Clip, params);
}

template <typename T>
absl::Status IncompleteBeta(KernelContext& context) {
  const auto operand = [&](int input, int64_t i) {
    return context.input(input).data<T>()[context.input(input).rank() == 0 ? 0 : i];
  };
  constexpr int64_t kCost = 1000;
  T* out = context.output(0).mutable_data<T>();
  context.ParallelFor(context.output(0).size(), kCost, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      out[i] = static_cast<T>(Betainc(operand(0, i), operand(1, i), operand(2, i)));
  });
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeBetainc(const OpContext& op) {
  return Kernel(op.dtype(0) == DType::kFloat32 ? IncompleteBeta<float> : IncompleteBeta<double>);
}

struct CheckParams {
  UnaryLoop is_finite;
  UnaryLoop is_nan;
  std::string message;
};

absl::Status CheckNumerics(const CheckParams& params, KernelContext& context) {
  const Tensor& input = context.input(0);
  const size_t size = params.is_finite.input_size();
  Tile flags;
  for (int64_t first = 0; first < input.size(); first += Tile::kBytes) {
    PollInterrupt(Tile::kBytes);
    const int64_t length = std::min(Tile::kBytes, input.size() - first);
    params.is_finite.Run(input.data() + first * size, flags.bytes.data(), length);
    const void* found = std::memchr(flags.bytes.data(), 0, length);
    if (found == nullptr) continue;
    const int64_t index = first + (static_cast<const std::byte*>(found) - flags.bytes.data());
    bool is_nan = false;
    params.is_nan.Run(input.data() + index * size, &is_nan, 1);
    return InvalidArgument(params.message, ": the tensor holds ", is_nan ? "NaN" : "Inf",
                           "; element ", index, " is ", ElementToString(input, index));
  }
  CopyFirstInput(context);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeCheckNumerics(const OpContext& op) {
  CheckParams params{.message = op.attrs().String("message")};
  ASSIGN_OR_RETURN(params.is_finite, UnaryLoop::Find("IsFinite", op.dtype(0)));
  ASSIGN_OR_RETURN(params.is_nan, UnaryLoop::Find("IsNan", op.dtype(0)));
  return MakeKernel(CheckNumerics, std::move(params));
}

struct CastParams {
  ConvertLoop loop;
  size_t from_size;
  size_t to_size;
};

absl::Status Cast(const CastParams& params, KernelContext& context) {
  const std::byte* from = context.input(0).data();
  std::byte* to = context.output(0).mutable_data();
  context.ParallelFor(context.input(0).size(), 1, [&](int64_t begin, int64_t end) {
    params.loop(from + begin * params.from_size, to + begin * params.to_size, end - begin);
  });
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeCast(const OpContext& op) {
  const DType from = op.dtype(0);
  const DType to = op.output_dtype(0);
  if (from == to) {
    return Kernel([](KernelContext& context) {
      CopyFirstInput(context);
      return absl::OkStatus();
    });
  }
  ASSIGN_OR_RETURN(const ConvertLoop loop, op.attrs().Bool("Truncate")
                                               ? FindTruncatingLoop(from, to)
                                               : FindConvertLoop(from, to));
  return MakeKernel(Cast, {.loop = loop, .from_size = DTypeSize(from), .to_size = DTypeSize(to)});
}

}  // namespace

void AddElementwiseKernels(KernelRegistry& kernels) {
  const auto add = [&](KernelRegistry::Factory factory, std::initializer_list<const char*> names) {
    for (const char* name : names) kernels.Add(name, factory);
  };
  add(MakeUnary, {"Neg", "Abs", "Sign", "Square", "Sqrt", "Rsqrt", "Reciprocal", "Inv"});
  add(MakeUnary, {"Exp", "Expm1", "Log", "Log1p", "Erf", "Erfc", "Lgamma", "Digamma"});
  add(MakeUnary, {"Sin", "Cos", "Tan", "Asin", "Acos", "Atan"});
  add(MakeUnary, {"Sinh", "Cosh", "Tanh", "Asinh", "Acosh", "Atanh"});
  add(MakeUnary, {"Floor", "Ceil", "Round", "Rint", "IsNan", "IsInf", "IsFinite"});
  add(MakeUnary, {"LogicalNot", "Invert", "PopulationCount"});
  add(MakeUnary, {"ComplexAbs", "Real", "Imag", "Conj", "Angle"});
  add(MakeUnary, {"Sigmoid", "Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Softplus", "Softsign"});
  add(MakeUnary, {"Erfinv", "Ndtri", "Dawsn", "Expint", "FresnelCos", "FresnelSin", "Spence"});
  add(MakeUnary, {"BesselI0", "BesselI1", "BesselI0e", "BesselI1e", "BesselJ0", "BesselJ1"});
  add(MakeUnary, {"BesselK0", "BesselK1", "BesselK0e", "BesselK1e", "BesselY0", "BesselY1"});

  add(MakeBinary, {"Add", "AddV2", "Sub", "Mul", "Div", "RealDiv", "FloorDiv", "TruncateDiv"});
  add(MakeBinary, {"FloorMod", "Mod", "TruncateMod", "DivNoNan", "MulNoNan"});
  add(MakeBinary, {"Xdivy", "Xlogy", "Xlog1py", "Pow", "Atan2", "NextAfter", "Complex"});
  add(MakeBinary, {"Igamma", "Igammac", "IgammaGradA", "Zeta", "Polygamma", "RandomGammaGrad"});
  add(MakeBinary, {"Maximum", "Minimum", "SquaredDifference", "LogicalAnd", "LogicalOr"});
  add(MakeBinary, {"Less", "LessEqual", "Greater", "GreaterEqual", "ApproximateEqual"});
  add(MakeBinary, {"BitwiseAnd", "BitwiseOr", "BitwiseXor", "LeftShift", "RightShift"});
  add(MakeBinary, {"SqrtGrad", "RsqrtGrad", "ReciprocalGrad", "InvGrad", "TanhGrad"});
  add(MakeBinary, {"SigmoidGrad", "ReluGrad", "Relu6Grad", "LeakyReluGrad", "EluGrad"});
  add(MakeBinary, {"SeluGrad", "SoftplusGrad", "SoftsignGrad"});
  add(MakeEquality, {"Equal", "NotEqual"});
  add(MakeBiasAdd, {"BiasAdd", "BiasAddV1"});
  add(MakeCheckNumerics, {"CheckNumerics", "CheckNumericsV2"});
  add(MakeAddN, {"AddN", "AccumulateNV2"});
  kernels.Add("Betainc", MakeBetainc);
  kernels.Add("ClipByValue", MakeClip);
  kernels.Add("Cast", MakeCast);
}

}  // namespace partita
