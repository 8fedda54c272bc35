#include <memory>

#include "absl/strings/str_format.h"
#include "kernels/cpu/families.h"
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

absl::StatusOr<Kernel> MakeFullMatch(const OpContext& op) {
  auto pattern = std::make_shared<const RE2>(op.attrs().String("pattern"), RE2::Quiet);
  if (!pattern->ok()) return InvalidArgument("the pattern is malformed: ", pattern->error());
  return MakeKernel(FullMatch, std::move(pattern));
}

}  // namespace

void AddStringKernels(KernelRegistry& kernels) {
  kernels.Add("StringJoin", MakeJoin);
  kernels.Add("StaticRegexFullMatch", MakeFullMatch);
  kernels.Add("ShardedFilename", ShardedFilename);
}

}  // namespace partita
