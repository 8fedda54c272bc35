// StringLower, StringUpper, UnicodeScript, UnicodeDecode, UnicodeEncode and UnicodeTranscode.

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

absl::Status CheckReplacement(const OpContext& op) {
  const int64_t replacement = op.attrs().Int("replacement_char");
  if (replacement >= 0 && replacement <= 0x10ffff) return absl::OkStatus();
  return InvalidArgument("the replacement ", replacement, " is not a Unicode code point");
}

absl::Status DecodeShape(OpContext& op) {
  RETURN_IF_ERROR(CheckReplacement(op));
  return op.SetOutputDims(0, {op.shape(0).num_elements() + 1});
}

absl::Status EncodeShape(OpContext& op) {
  RETURN_IF_ERROR(CheckReplacement(op));
  RETURN_IF_ERROR(op.RequireRank(0, 1));
  return op.RequireRank(1, 1);
}

absl::Status TranscodeShape(OpContext& op) {
  RETURN_IF_ERROR(CheckReplacement(op));
  return ShapeOfFirstInput(op);
}

}  // namespace

void AddUnicodeOps(OpRegistry& ops) {
  for (const char* name : {"StringLower", "StringUpper"}) {
    ops.Add(name, "input: string -> output: string", "encoding: ''|'utf-8' = ''",
            ShapeOfFirstInput);
  }
  ops.Add("UnicodeScript", "input: int32 -> output: int32", "", ShapeOfFirstInput);

  const std::string errors =
      "errors: 'strict'|'replace'|'ignore' = 'replace'; replacement_char: int = 65533; ";
  const std::string input = "input_encoding: string; replace_control_characters: bool = false; ";
  const std::string output = "output_encoding: 'UTF-8'|'UTF-16-BE'|'UTF-32-BE'; ";
  const std::string splits = "Tsplits: index = int64";
  const std::string decode = "input: string -> row_splits: Tsplits, char_values: int32";
  ops.Add("UnicodeDecode", decode, errors + input + splits, DecodeShape);
  ops.Add("UnicodeDecodeWithOffsets", decode + ", char_to_byte_starts: int64",
          errors + input + splits, DecodeShape);
  ops.Add("UnicodeEncode", "input_values: int32, input_splits: Tsplits -> output: string",
          errors + output + splits, EncodeShape);
  ops.Add("UnicodeTranscode", "input: string -> output: string", errors + input + output,
          TranscodeShape);
}

}  // namespace partita
