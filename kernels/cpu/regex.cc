#include <memory>

#include "kernels/cpu/families.h"
#include "re2/re2.h"

namespace partita {
namespace {

absl::Status FullMatch(const std::shared_ptr<const RE2>& pattern, KernelContext& context) {
  for (int64_t i = 0; i < context.input(0).size(); ++i) {
    context.output(0).mutable_data<bool>()[i] =
        RE2::FullMatch(context.input(0).data<std::string>()[i], *pattern);
  }
  return absl::OkStatus();
}

struct Replacement {
  std::shared_ptr<const RE2> pattern;
  std::string rewrite;
  bool is_global = true;
};

absl::Status Replace(const Replacement& replacement, KernelContext& context) {
  int64_t written = 0;
  for (int64_t i = 0; i < context.input(0).size(); ++i) {
    std::string& text = context.output(0).mutable_data<std::string>()[i] =
        context.input(0).data<std::string>()[i];
    // At worst every position matches, and each byte of the rewrite repeats a match.
    RETURN_IF_ERROR(context.RequireMemory(
        1,
        written + SaturatingMultiply(std::ssize(text) + 1, std::ssize(replacement.rewrite) + 1)));
    if (replacement.is_global) {
      RE2::GlobalReplace(&text, *replacement.pattern, replacement.rewrite);
    } else {
      RE2::Replace(&text, *replacement.pattern, replacement.rewrite);
    }
    written += std::ssize(text);
  }
  return absl::OkStatus();
}

// An attribute of the static form of an op, and an input of the other.
const std::string& TextOf(const OpContext& op, std::string_view attr, int input) {
  return op.num_inputs() > 1 ? op.value(input).scalar<std::string>() : op.attrs().String(attr);
}

absl::StatusOr<std::shared_ptr<const RE2>> PatternOf(const OpContext& op) {
  auto pattern = std::make_shared<const RE2>(TextOf(op, "pattern", 1), RE2::Quiet);
  if (!pattern->ok()) return InvalidArgument("the pattern is malformed: ", pattern->error());
  return pattern;
}

absl::StatusOr<Kernel> MakeFullMatch(const OpContext& op) {
  ASSIGN_OR_RETURN(std::shared_ptr<const RE2> pattern, PatternOf(op));
  return MakeKernel(FullMatch, std::move(pattern));
}

absl::StatusOr<Kernel> MakeReplace(const OpContext& op) {
  Replacement replacement{.rewrite = TextOf(op, "rewrite", 2),
                          .is_global = op.attrs().Bool("replace_global")};
  ASSIGN_OR_RETURN(replacement.pattern, PatternOf(op));
  return MakeKernel(Replace, std::move(replacement));
}

}  // namespace

void AddRegexKernels(KernelRegistry& kernels) {
  for (const char* name : {"RegexReplace", "StaticRegexReplace"}) kernels.Add(name, MakeReplace);
  for (const char* name : {"RegexFullMatch", "StaticRegexFullMatch"})
    kernels.Add(name, MakeFullMatch);
}

}  // namespace partita
