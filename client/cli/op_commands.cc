#include <array>

#include "absl/strings/str_join.h"
#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "graph/autodiff/rules.h"
#include "kernels/ops/attr_value.h"
#include "kernels/ops/op_registry.h"

namespace partita::cli {
namespace {

struct DTypeGroup {
  std::string_view name;
  DTypeSet dtypes;
};

// Each comes before those that it contains.
constexpr std::array<DTypeGroup, 9> kGroups = {{{"any", kAllTypes},
                                                {"numbers", kNumberTypes},
                                                {"reals", kRealTypes},
                                                {"floats", kFloatTypes},
                                                {"integers", kIntegerTypes},
                                                {"signed", kSignedTypes},
                                                {"unsigned", kUnsignedTypes},
                                                {"indices", kIndexTypes},
                                                {"complex", kComplexTypes}}};

std::vector<DType> Members(DTypeSet set) {
  std::vector<DType> dtypes;
  for (int number = 0; number < kDTypeLimit; ++number) {
    const std::optional<DType> dtype = DTypeFromNumber(number);
    if (dtype && set.contains(*dtype)) dtypes.push_back(*dtype);
  }
  return dtypes;
}

std::string InGroups(DTypeSet set) {
  std::vector<std::string_view> names;
  DTypeSet named;
  const auto is_left = [&](DType dtype) { return set.contains(dtype) && !named.contains(dtype); };
  for (const DTypeGroup& group : kGroups) {
    if (!std::ranges::all_of(Members(group.dtypes), is_left)) continue;
    names.push_back(group.name);
    named = named | group.dtypes;
  }
  for (const DType dtype : Members(set)) {
    if (is_left(dtype)) names.push_back(DTypeName(dtype));
  }
  return absl::StrJoin(names, ", ");
}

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

void PrintSignatures() {
  for (const auto& [name, op] : OpRegistry::Global().ops()) {
    PrintLine(absl::StrCat(name, "(", absl::StrJoin(op.inputs, ", ", FormatArg), ") -> (",
                           absl::StrJoin(op.outputs, ", ", FormatArg), ") {",
                           absl::StrJoin(op.attrs, "; ", FormatAttr), "}"));
  }
}

std::string_view GradientOf(const OpDef& op) {
  if (op.RunsFunctions()) return "yes";
  const autodiff::Rule* rule = autodiff::Rules::Global().Find(op.name);
  if (rule == nullptr) return "";
  return *rule == nullptr ? "zero" : "yes";
}

void PrintManualPage() {
  const OpRegistry::Table& ops = OpRegistry::Global().ops();
  PrintLine("# Ops");
  PrintLine("");
  PrintLine(absl::StrCat("Partita runs these ", ops.size(),
                         " ops. `partita ops` gives their arguments and attributes, and"));
  PrintLine("[Compatibility](compatibility.md) says where they differ from TensorFlow's.");
  PrintLine("This page is the output of `partita ops --markdown`.");
  PrintLine("");
  PrintLine("| Group | Dtypes |");
  PrintLine("|---|---|");
  for (const DTypeGroup& group : kGroups)
    PrintLine(absl::StrCat("| ", group.name, " | ", group.dtypes.ToString(), " |"));
  PrintLine("");
  PrintLine("The gradients are the daemon's own. A TensorFlow client brings those of other ops.");
  PrintLine("");
  PrintLine("| Op | Dtype attributes | Gradient |");
  PrintLine("|---|---|---|");
  for (const auto& [name, op] : ops) {
    std::vector<std::string> choices;
    for (const AttrDef& attr : op.attrs) {
      if (attr.kind == AttrKind::kType || attr.kind == AttrKind::kTypes)
        choices.push_back(absl::StrCat("`", attr.name, "`: ", InGroups(attr.allowed_types)));
    }
    PrintLine(
        absl::StrCat("| ", name, " | ", absl::StrJoin(choices, "; "), " | ", GradientOf(op), " |"));
  }
}

}  // namespace

absl::Status ListOps(bool as_markdown) {
  if (as_markdown) {
    PrintManualPage();
  } else {
    PrintSignatures();
  }
  return absl::OkStatus();
}

}  // namespace partita::cli
