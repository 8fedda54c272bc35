#include "tests/support/graph_text.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "graph/import/import.h"

namespace partita::testing {

std::string NodeText(std::string_view line, const std::vector<std::string>& attrs) {
  const std::vector<std::string_view> words =
      absl::StrSplit(line, absl::ByAnyChar("=(), "), absl::SkipEmpty());
  std::string text = absl::StrCat("node_def { name: '", words[0], "' op: '", words[1], "'");
  for (size_t i = 2; i < words.size(); ++i) absl::StrAppend(&text, " input: '", words[i], "'");
  for (size_t i = 0; i < attrs.size(); i += 2) {
    absl::StrAppend(&text, " attr { key: '", attrs[i], "' value { ", attrs[i + 1], " } }");
  }
  return text + " }";
}

std::string ConstText(std::string_view name, int value) {
  return NodeText(absl::StrCat(name, " = Const()"),
                  {"dtype", "type: DT_INT32", "value",
                   absl::StrCat("tensor { dtype: DT_INT32 int_val: ", value, " }")});
}

std::string FunctionText(std::string_view name, const std::vector<std::string>& inputs,
                         const std::vector<std::string>& nodes,
                         const std::vector<std::string>& returns) {
  std::string text = absl::StrCat("function { signature { name: '", name, "' is_stateful: true");
  for (const std::string& input : inputs) {
    absl::StrAppend(&text, " input_arg { name: '", input,
                    "' type: ", input.starts_with("var") ? "DT_RESOURCE" : "DT_INT32", " }");
  }
  for (size_t i = 0; i < returns.size(); ++i)
    absl::StrAppend(&text, " output_arg { name: 'out", i, "' type: DT_INT32 }");
  text += " } ";
  for (const std::string& node : nodes) text += node;
  for (size_t i = 0; i < returns.size(); ++i)
    absl::StrAppend(&text, " ret { key: 'out", i, "' value: '", returns[i], "' }");
  return text + " }";
}

FunctionLibrary LibraryOf(std::string_view text) {
  return ImportLibraryText(text, HostAllocator::Default()).value();
}

}  // namespace partita::testing
