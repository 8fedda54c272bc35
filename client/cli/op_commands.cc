#include <array>

#include "absl/strings/str_join.h"
#include "client/cli/commands.h"
#include "formats/io/escape.h"
#include "graph/autodiff/rules.h"
#include "kernels/framework/attr_value.h"
#include "kernels/ops/all_ops.h"

namespace partita::cli {
namespace {

struct DTypeGroup {
  std::string_view name;
  DTypeSet dtypes;
};

// Each group comes before its subsets, so that the largest one that fits is named.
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

// A name that starts with an underscore is private to TensorFlow.
OpRegistry::Table PublicOps() {
  OpRegistry::Table ops = AllOps().ops();
  std::erase_if(ops, [](const auto& row) { return row.first.starts_with('_'); });
  return ops;
}

void PrintSignatures(const Output& output) {
  for (const auto& [name, op] : PublicOps()) {
    output.Line(absl::StrCat(name, "(", absl::StrJoin(op.inputs, ", ", FormatArg), ") -> (",
                             absl::StrJoin(op.outputs, ", ", FormatArg), ") {",
                             absl::StrJoin(op.attrs, "; ", FormatAttr), "}"));
  }
}

std::string_view GradientOf(const OpDef& op) {
  if (op.RunsFunctions()) return "yes";
  const autodiff::GradientRule* rule = autodiff::GradientRegistry::Global().Find(op.name);
  if (rule == nullptr) return "";
  return *rule == nullptr ? "zero" : "yes";
}

void PrintManualPage(const Output& output) {
  const OpRegistry::Table ops = PublicOps();
  output.Line("# Ops");
  output.Line("");
  output.Line(absl::StrCat("Partita runs these ", ops.size(),
                           " ops. `partita ops` gives their arguments and attributes, and"));
  output.Line("[Compatibility](compatibility.md) says where they differ from TensorFlow's.");
  output.Line("This page is the output of `partita ops --markdown`.");
  output.Line("");
  output.Line("| Group | Dtypes |");
  output.Line("|---|---|");
  for (const DTypeGroup& group : kGroups)
    output.Line(absl::StrCat("| ", group.name, " | ", group.dtypes.ToString(), " |"));
  output.Line("");
  output.Line("The gradients are the daemon's own. A TensorFlow client brings those of other ops.");
  output.Line("");
  output.Line("| Op | Dtype attributes | Gradient |");
  output.Line("|---|---|---|");
  for (const auto& [name, op] : ops) {
    std::vector<std::string> choices;
    for (const AttrDef& attr : op.attrs) {
      if (attr.kind == AttrKind::kType || attr.kind == AttrKind::kTypes)
        choices.push_back(absl::StrCat("`", attr.name, "`: ", InGroups(attr.allowed_types)));
    }
    output.Line(
        absl::StrCat("| ", name, " | ", absl::StrJoin(choices, "; "), " | ", GradientOf(op), " |"));
  }
}

template <typename Item>
std::string ToJsonArray(const std::vector<Item>& items, void (*format)(std::string*, const Item&)) {
  std::vector<std::string> texts;
  for (const Item& item : items) {
    std::string text;
    format(&text, item);
    texts.push_back(JsonString(text));
  }
  return JsonArray(texts);
}

std::string OpsAsJson() {
  std::vector<std::string> entries;
  for (const auto& [name, op] : PublicOps()) {
    JsonObject entry;
    entry.AddText("name", name);
    entry.Add("inputs", ToJsonArray(op.inputs, FormatArg));
    entry.Add("outputs", ToJsonArray(op.outputs, FormatArg));
    entry.Add("attributes", ToJsonArray(op.attrs, FormatAttr));
    entry.Add("has_gradient", GradientOf(op).empty() ? "false" : "true");
    entries.push_back(entry.ToString());
  }
  return JsonArray(entries);
}

}  // namespace

absl::Status ListOps(Output& output, bool as_markdown) {
  if (output.is_json()) {
    output.json().Add("ops", OpsAsJson());
  } else if (as_markdown) {
    PrintManualPage(output);
  } else {
    PrintSignatures(output);
  }
  return absl::OkStatus();
}

}  // namespace partita::cli
