// AsString, StringFormat, Print and PrintV2.

#include <algorithm>
#include <array>

#include "absl/strings/str_split.h"
#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

absl::Status AsStringShape(OpContext& op) {
  constexpr int64_t kMostDigits = 999'999'999;
  const Attrs& attrs = op.attrs();
  const int notations = (attrs.Bool("scientific") ? 1 : 0) + (attrs.Bool("shortest") ? 1 : 0);
  const bool is_whole = kIntegerTypes.contains(op.dtype(0)) || op.dtype(0) == DType::kBool;
  if (is_whole && (notations > 0 || attrs.Int("precision") >= 0))
    return InvalidArgument(op.dtype(0), " takes no precision, and no choice of notation");
  if (notations > 1) return InvalidArgument("the notation cannot be both scientific and shortest");
  if (attrs.Int("width") > kMostDigits || attrs.Int("precision") > kMostDigits)
    return InvalidArgument("the width and the precision may be at most ", kMostDigits);
  return ShapeOfFirstInput(op);
}

absl::Status FormatShape(OpContext& op) {
  const Attrs& attrs = op.attrs();
  const auto parts = absl::StrSplit(attrs.String("template"), attrs.String("placeholder"));
  const int64_t placeholders = std::distance(parts.begin(), parts.end()) - 1;
  if (placeholders != op.num_inputs()) {
    return InvalidArgument("the template has ", placeholders, " placeholders, but there are ",
                           op.num_inputs(), " inputs");
  }
  return ScalarOutputs(op);
}

absl::Status PrintShape(OpContext& op) {
  constexpr std::array<std::string_view, 5> kStreams = {"stdout", "stderr", "log(info)",
                                                        "log(warning)", "log(error)"};
  const std::string& stream = op.attrs().String("output_stream");
  if (stream.starts_with("file://"))
    return Unimplemented("cannot print to '", stream, "'; use WriteFile to write a file");
  if (std::ranges::count(kStreams, stream) == 0)
    return InvalidArgument("'", stream, "' is not an output stream");
  return ScalarInputs(op);
}

}  // namespace

void AddStringFormatOps(OpRegistry& ops) {
  ops.Add("AsString", "input: T -> output: string",
          "T: plain|string; precision: int = -1; scientific: bool = false; shortest: bool = false; "
          "width: int = -1; fill: ''|' '|'0'|'+'|'-'|'#' = ''",
          AsStringShape);
  ops.Add("StringFormat", "inputs: T -> output: string",
          "T: list(type); template: string = '%s'; placeholder: string = '%s'; summarize: int = 3",
          FormatShape);

  ops.Add("Print", "input: T, data: U -> output: T",
          "T: type; U: list(type); message: string = ''; first_n: int = -1; summarize: int = 3",
          DependsOnData, kHasRandomStream);
  ops.Add("PrintV2", "input: string ->", "output_stream: string = 'stderr'; end: string = '\n'",
          PrintShape, kHasEffect);
}

}  // namespace partita
