// DecodeRaw, DecodePaddedRaw, DecodeCompressed, EncodeBase64, DecodeBase64, ParseTensor and
// SerializeTensor.

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

absl::Status PaddedRawShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(1, 0));
  const int64_t bytes = IntegerAt(op.value(1), 0);
  const auto width = static_cast<int64_t>(DTypeSize(op.output_dtype(0)));
  if (bytes <= 0 || bytes % width != 0) {
    return InvalidArgument("the length must be a positive multiple of ", width, ", the size of ",
                           op.output_dtype(0), ", but is ", bytes);
  }
  return op.SetOutputDims(0, Join(op.shape(0).dims(), Dims{bytes / width}));
}

}  // namespace

void AddByteCodecOps(OpRegistry& ops) {
  ops.Add("DecodeRaw", "bytes: string -> output: out_type",
          "out_type: plain; little_endian: bool = true", DependsOnData);
  ops.Add("DecodePaddedRaw", "input_bytes: string, fixed_length: host int32 -> output: out_type",
          "out_type: real; little_endian: bool = true", PaddedRawShape);
  ops.Add("DecodeCompressed", "bytes: string -> output: string",
          "compression_type: ''|'ZLIB'|'GZIP' = ''", ShapeOfFirstInput);
  ops.Add("EncodeBase64", "input: string -> output: string", "pad: bool = false",
          ShapeOfFirstInput);
  ops.Add("DecodeBase64", "input: string -> output: string", "", ShapeOfFirstInput);
  ops.Add("ParseTensor", "serialized: string -> output: out_type", "out_type: plain|string",
          ScalarInputs);
  ops.Add("SerializeTensor", "tensor: T -> serialized: string", "T: plain|string", ScalarOutputs);
}

}  // namespace partita
