// Kernels for RegexFullMatch, RegexReplace and their Static forms.

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "kernels/framework/kernel.h"
#include "re2/re2.h"
#include "tensor/interrupt.h"
#include "unicode/utf8.h"

namespace partita {
namespace {

// The worst-case cost of a search. It is reported beforehand, since a search cannot be interrupted.
int64_t MatchCost(const RE2& pattern, std::string_view text) {
  return SaturatingMultiply(pattern.ProgramSize(), std::ssize(text));
}

absl::Status FullMatch(const std::shared_ptr<const RE2>& pattern, KernelContext& context) {
  for (int64_t i = 0; i < context.input(0).size(); ++i) {
    PollInterrupt(MatchCost(*pattern, context.input(0).data<std::string>()[i]));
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

// The size in bytes of the first character. A byte that is not valid UTF-8 counts as a character.
size_t CharacterSize(std::string_view text) {
  const auto length = static_cast<int32_t>(std::min<size_t>(text.size(), U8_MAX_LENGTH));
  int32_t size = 0;
  UChar32 character = 0;
  U8_NEXT(text, size, length, character);  // NOLINT(bugprone-inc-dec-in-conditions)
  return character < 0 ? 1 : size;
}

// RE2::GlobalReplace with a poll before each search, since together they may take quadratic time.
std::string ReplaceAll(std::string_view text, const RE2& pattern, std::string_view rewrite) {
  const int groups = 1 + RE2::MaxSubmatch(rewrite);
  if (groups > 1 + pattern.NumberOfCapturingGroups()) return std::string(text);
  // A rewrite names a group by one digit.
  std::array<std::string_view, 10> match;
  std::string result;
  size_t copied = 0;
  std::optional<size_t> last_end;
  for (size_t from = 0; from <= text.size();) {
    PollInterrupt(MatchCost(pattern, text.substr(from)));
    if (!pattern.Match(text, from, text.size(), RE2::UNANCHORED, match.data(), groups)) break;
    const size_t start = match[0].data() - text.data();
    if (match[0].empty() && start == last_end) {
      // An empty match does not count where the last one ended.
      if (from == text.size()) break;
      from += CharacterSize(text.substr(from));
      continue;
    }
    result += text.substr(copied, start - copied);
    pattern.Rewrite(&result, rewrite, match.data(), groups);
    last_end = copied = from = start + match[0].size();
  }
  result += text.substr(copied);
  return result;
}

absl::Status Replace(const Replacement& replacement, KernelContext& context) {
  int64_t written = 0;
  for (int64_t i = 0; i < context.input(0).size(); ++i) {
    std::string& text = context.output(0).mutable_data<std::string>()[i] =
        context.input(0).data<std::string>()[i];
    PollInterrupt(MatchCost(*replacement.pattern, text));
    // At worst every position matches, and each byte of the rewrite repeats a match.
    RETURN_IF_ERROR(context.RequireMemory(
        1,
        written + SaturatingMultiply(std::ssize(text) + 1, std::ssize(replacement.rewrite) + 1)));
    if (replacement.is_global) {
      text = ReplaceAll(text, *replacement.pattern, replacement.rewrite);
    } else {
      RE2::Replace(&text, *replacement.pattern, replacement.rewrite);
    }
    written += std::ssize(text);
  }
  return absl::OkStatus();
}

// Reads a string that is an attribute of an op's Static form and an input of its other form.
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
