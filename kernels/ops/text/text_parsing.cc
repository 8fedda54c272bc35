// StringToNumber and DecodeCSV.

#include <algorithm>
#include <functional>

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

absl::Status CsvShape(OpContext& op) {
  const std::string& delimiter = op.attrs().String("field_delim");
  if (delimiter.size() != 1)
    return InvalidArgument("the delimiter must be one byte, but is '", delimiter, "'");
  const std::vector<int64_t>& columns = op.attrs().Ints("select_cols");
  if (!columns.empty()) {
    if (std::ssize(columns) != op.num_outputs()) {
      return InvalidArgument(columns.size(), " columns are selected for ", op.num_outputs(),
                             " outputs");
    }
    if (columns[0] < 0 ||
        std::ranges::adjacent_find(columns, std::greater_equal()) != columns.end())
      return InvalidArgument("the selected columns must rise, from 0 or more");
  }
  for (int i = 1; i < op.num_inputs(); ++i) {
    if (op.rank(i) > 1 || op.shape(i).num_elements() > 1) {
      return InvalidArgument("field ", i - 1, " may have one default or none, but it has shape ",
                             op.shape(i));
    }
  }
  return ShapeOfFirstInput(op);
}

}  // namespace

void AddTextParsingOps(OpRegistry& ops) {
  ops.Add("StringToNumber", "string_tensor: string -> output: out_type",
          "out_type: float32|float64|index|uint32|uint64 = float32", ShapeOfFirstInput);
  ops.Add("DecodeCSV", "records: string, record_defaults: OUT_TYPE -> output: OUT_TYPE",
          "OUT_TYPE: list(float32|float64|index|string) >= 1; field_delim: string = ','; "
          "use_quote_delim: bool = true; na_value: string = ''; select_cols: list(int) = []",
          CsvShape);
}

}  // namespace partita
