#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "kernels/cpu/families.h"
#include "kernels/ops/fingerprint.h"
#include "re2/re2.h"

namespace partita {
namespace {

absl::Status JoinStrings(const std::string& separator, KernelContext& context) {
  const int64_t count = context.output(0).size();
  const auto piece = [&](int input, int64_t index) -> const std::string& {
    return context.input(input).data<std::string>()[context.input(input).rank() == 0 ? 0 : index];
  };
  int64_t bytes = 0;
  for (int64_t i = 0; i < count; ++i) {
    for (int input = 0; input < context.num_inputs(); ++input)
      bytes += std::ssize(piece(input, i)) + std::ssize(separator);
  }
  RETURN_IF_ERROR(context.RequireMemory(bytes, 1));
  for (int64_t i = 0; i < count; ++i) {
    std::string& joined = context.output(0).mutable_data<std::string>()[i];
    for (int input = 0; input < context.num_inputs(); ++input)
      absl::StrAppend(&joined, input > 0 ? separator : "", piece(input, i));
  }
  return absl::OkStatus();
}

absl::Status FullMatch(const std::shared_ptr<const RE2>& pattern, KernelContext& context) {
  for (int64_t i = 0; i < context.input(0).size(); ++i) {
    context.output(0).mutable_data<bool>()[i] =
        RE2::FullMatch(context.input(0).data<std::string>()[i], *pattern);
  }
  return absl::OkStatus();
}

absl::Status ShardedFilename(KernelContext& context) {
  *context.output(0).mutable_data<std::string>() =
      absl::StrFormat("%s-%05d-of-%05d", context.input(0).scalar<std::string>(),
                      context.input(1).scalar<int32_t>(), context.input(2).scalar<int32_t>());
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeJoin(const OpContext& op) {
  return MakeKernel(JoinStrings, op.attrs().String("separator"));
}

absl::Status ChangeCase(const bool& to_upper, KernelContext& context) {
  std::ranges::transform(
      context.input(0).values<std::string>(), context.output(0).mutable_data<std::string>(),
      [&](const std::string& text) {
        return to_upper ? absl::AsciiStrToUpper(text) : absl::AsciiStrToLower(text);
      });
  return absl::OkStatus();
}

absl::Status HashToBuckets(const int64_t& buckets, KernelContext& context) {
  std::ranges::transform(
      context.input(0).values<std::string>(), context.output(0).mutable_data<int64_t>(),
      [&](const std::string& text) { return static_cast<int64_t>(Fingerprint64(text) % buckets); });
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

absl::StatusOr<Kernel> MakeChangeCase(const OpContext& op) {
  if (!op.attrs().String("encoding").empty())
    return Unimplemented("only ASCII letters can change case; leave `encoding` empty");
  return MakeKernel(ChangeCase, op.name() == "StringUpper");
}

absl::StatusOr<Kernel> MakeHashToBuckets(const OpContext& op) {
  return MakeKernel(HashToBuckets, op.attrs().Int("num_buckets"));
}

}  // namespace

void AddStringKernels(KernelRegistry& kernels) {
  for (const char* name : {"StringLower", "StringUpper"}) kernels.Add(name, MakeChangeCase);
  for (const char* name : {"RegexReplace", "StaticRegexReplace"}) kernels.Add(name, MakeReplace);
  kernels.Add("RegexFullMatch", MakeFullMatch);
  kernels.Add("StringToHashBucketFast", MakeHashToBuckets);
  kernels.Add("StringJoin", MakeJoin);
  kernels.Add("StaticRegexFullMatch", MakeFullMatch);
  kernels.Add("ShardedFilename", ShardedFilename);
}

}  // namespace partita
