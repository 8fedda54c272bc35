#include "client/cli/signature.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace partita::cli {
namespace {

void FormatParameter(std::string* out, const v1::Parameter& parameter) {
  const std::string type = FormatType(parameter);
  absl::StrAppend(out, parameter.name(), type.empty() ? ":" : ": ", type);
  if (!parameter.default_variable().empty())
    absl::StrAppend(out, " = ", parameter.default_variable());
}

}  // namespace

DType DTypeOf(v1::DataType dtype) { return DTypeFromNumber(dtype).value_or(DType::kInvalid); }

PartialShape ShapeOf(const v1::Parameter& parameter) {
  if (!parameter.has_shape()) return {};
  return PartialShape::Create(parameter.shape().sizes()).value_or(PartialShape());
}

std::string FormatType(const v1::Parameter& parameter) {
  const bool is_variable = parameter.dtype() == v1::RESOURCE;
  const DType dtype = DTypeOf(is_variable ? parameter.variable_dtype() : parameter.dtype());
  std::string type = is_variable ? "variable" : "";
  if (dtype != DType::kInvalid) absl::StrAppend(&type, is_variable ? " " : "", dtype);
  if (parameter.has_shape()) absl::StrAppend(&type, ShapeOf(parameter));
  return type;
}

std::string FormatSignature(const v1::Function& function) {
  return absl::StrCat(function.name(), "(", absl::StrJoin(function.inputs(), ", ", FormatParameter),
                      ") -> (", absl::StrJoin(function.outputs(), ", ", FormatParameter), ")");
}

}  // namespace partita::cli
