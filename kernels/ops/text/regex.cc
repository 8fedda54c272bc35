// RegexFullMatch, RegexReplace and their Static forms. Patterns have RE2's syntax.

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

absl::Status ShapeWithScalars(OpContext& op) {
  for (int i = 1; i < op.num_inputs(); ++i) RETURN_IF_ERROR(op.RequireRank(i, 0));
  return ShapeOfFirstInput(op);
}

}  // namespace

void AddRegexOps(OpRegistry& ops) {
  ops.Add("RegexFullMatch", "input: string, pattern: host string -> output: bool", "",
          ShapeWithScalars);
  ops.Add("StaticRegexFullMatch", "input: string -> output: bool", "pattern: string",
          ShapeOfFirstInput);
  ops.Add("RegexReplace",
          "input: string, pattern: host string, rewrite: host string -> output: string",
          "replace_global: bool = true", ShapeWithScalars);
  ops.Add("StaticRegexReplace", "input: string -> output: string",
          "pattern: string; rewrite: string; replace_global: bool = true", ShapeOfFirstInput);
}

}  // namespace partita
