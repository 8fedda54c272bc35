#include "absl/strings/str_join.h"
#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "kernels/ops/attr_value.h"
#include "kernels/ops/op_registry.h"

namespace partita::cli {
namespace {

void FormatArg(std::string* out, const ArgDef& arg) {
  absl::StrAppend(out, arg.name, ": ", arg.is_ref ? "ref " : "");
  if (!arg.number_attr.empty()) absl::StrAppend(out, arg.number_attr, " * ");
  absl::StrAppend(out, arg.type == DType::kInvalid ? "" : DTypeName(arg.type), arg.type_attr,
                  arg.type_list_attr);
}

void FormatAttr(std::string* out, const AttrDef& attr) {
  absl::StrAppend(out, attr.name, ": ", AttrKindName(attr.kind));
  if (attr.default_value != nullptr) absl::StrAppend(out, " = ", attr.default_value->ToString());
}

}  // namespace

absl::Status ListOps(const Scope& /*scope*/) {
  for (const auto& [name, op] : OpRegistry::Global().ops()) {
    PrintLine(absl::StrCat(name, "(", absl::StrJoin(op.inputs, ", ", FormatArg), ") -> (",
                           absl::StrJoin(op.outputs, ", ", FormatArg), ") {",
                           absl::StrJoin(op.attrs, "; ", FormatAttr), "}"));
  }
  return absl::OkStatus();
}

}  // namespace partita::cli
