// Kernels for StringLength, Substr, StringStrip, StringSplit and StringSplitV2, and the helpers of
// strings.h.

#include "kernels/cpu/text/strings.h"

#include <unicode/utf8.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

#include "absl/strings/ascii.h"
#include "kernels/cpu/common/indices.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {

absl::Status StringBudget::Spend(int64_t bytes) {
  PollInterrupt(bytes);
  spent_ = SaturatingAdd(spent_, bytes);
  return context_.RequireMemory(spent_, 1);
}

absl::Status StringBudget::Append(std::string_view piece, std::string& text) {
  RETURN_IF_ERROR(Spend(std::ssize(piece)));
  text += piece;
  return absl::OkStatus();
}

absl::Status MapStrings(KernelContext& context,
                        absl::FunctionRef<absl::Status(const std::string&, std::string&)> map) {
  auto* out = context.output(0).mutable_data<std::string>();
  for (const std::string& text : context.input(0).values<std::string>()) {
    PollInterrupt(8 * std::ssize(text));
    RETURN_IF_ERROR(map(text, *out++));
  }
  return absl::OkStatus();
}

absl::Status WriteRowSplit(Tensor& splits, int64_t index, int64_t value) {
  if (SetIntegerAt(splits, index, value)) return absl::OkStatus();
  return InvalidArgument(value, " values are too many for splits of dtype ", splits.dtype());
}

namespace {

enum class Unit : uint8_t { kByte, kUtf8Character };

Unit UnitOf(const OpContext& op) {
  return op.attrs().String("unit") == "BYTE" ? Unit::kByte : Unit::kUtf8Character;
}

bool StartsCharacter(char byte) { return !U8_IS_TRAIL(byte); }

absl::Status Length(const Unit& unit, KernelContext& context) {
  auto* out = context.output(0).mutable_data<int32_t>();
  for (const std::string& text : context.input(0).values<std::string>()) {
    PollInterrupt(8 * std::ssize(text));
    *out++ = static_cast<int32_t>(
        unit == Unit::kByte ? std::ssize(text) : std::ranges::count_if(text, StartsCharacter));
  }
  return absl::OkStatus();
}

// The byte at which the unit `position` starts, counting from the end if that is
// negative. Nothing if the text is too short.
std::optional<size_t> ByteAt(std::string_view text, int64_t position, Unit unit) {
  const int64_t size = std::ssize(text);
  if (position < -size || position > size) return std::nullopt;
  if (unit == Unit::kByte) return position < 0 ? position + size : position;
  int64_t byte = position < 0 ? size : 0;
  const int step = position < 0 ? -1 : 1;
  const int64_t limit = size - byte;
  for (; position != 0; position -= step) {
    PollInterrupt();
    if (byte == limit) return std::nullopt;
    byte += step;
    while (byte != limit && !StartsCharacter(text[byte])) byte += step;
  }
  return byte;
}

struct Substrings {
  Unit unit = Unit::kByte;
  StridedView texts;
  StridedView ranges;
};

absl::Status Substr(const Substrings& params, KernelContext& context) {
  StringBudget budget(context);
  const std::span<std::string> out = context.output(0).mutable_values<std::string>();
  for (int64_t i = 0; i < std::ssize(out); ++i) {
    std::string_view text = context.input(0).data<std::string>()[OffsetOf(params.texts, i)];
    const int64_t range = OffsetOf(params.ranges, i);
    const int64_t position = IntegerAt(context.input(1), range);
    const int64_t length = IntegerAt(context.input(2), range);
    const std::optional<size_t> start = ByteAt(text, position, params.unit);
    if (!start)
      return InvalidArgument("position ", position, " is out of range for the string at index ", i);
    text.remove_prefix(*start);
    if (length >= 0) {
      text = text.substr(0, ByteAt(text, length, params.unit).value_or(text.size()));
    } else if (params.unit == Unit::kUtf8Character) {
      // As in TensorFlow, a negative length means the rest of the string only if the unit is bytes.
      text = {};
    }
    RETURN_IF_ERROR(budget.Append(text, out[i]));
  }
  return absl::OkStatus();
}

absl::Status Strip(KernelContext& context) {
  return MapStrings(context, [](const std::string& text, std::string& stripped) {
    stripped = absl::StripAsciiWhitespace(text);
    return absl::OkStatus();
  });
}

using TokenSink = absl::FunctionRef<void(std::string_view)>;
using Tokenizer = absl::FunctionRef<void(std::string_view, TokenSink)>;

// Gives the tokens of each string as one row of a sparse tensor. They are counted
// first, so that nothing but the outputs takes memory.
absl::Status EmitTokens(KernelContext& context, Tokenizer tokenize) {
  const std::span<const std::string> texts = context.input(0).values<std::string>();
  int64_t count = 0;
  for (const std::string& text : texts) {
    PollInterrupt(std::ssize(text));
    tokenize(text, [&](std::string_view token) {
      PollInterrupt(std::ssize(token));
      ++count;
    });
  }
  RETURN_IF_ERROR(context.AllocateOutput(0, {count, 2}));
  RETURN_IF_ERROR(context.AllocateOutput(1, {count}));
  auto* indices = context.output(0).mutable_data<int64_t>();
  auto* tokens = context.output(1).mutable_data<std::string>();
  int64_t widest = 0;
  for (int64_t row = 0; row < std::ssize(texts); ++row) {
    PollInterrupt(std::ssize(texts[row]));
    int64_t column = 0;
    tokenize(texts[row], [&](std::string_view token) {
      PollInterrupt(std::ssize(token));
      *indices++ = row;
      *indices++ = column++;
      *tokens++ = token;
    });
    widest = std::max(widest, column);
  }
  context.output(2).mutable_data<int64_t>()[0] = std::ssize(texts);
  context.output(2).mutable_data<int64_t>()[1] = widest;
  return absl::OkStatus();
}

// Any one of the delimiter's bytes ends a token. With no delimiter, each byte is one.
absl::Status SplitAtBytes(const bool& skip_empty, KernelContext& context) {
  const auto& delimiters = context.input(1).scalar<std::string>();
  std::array<bool, 256> is_delimiter{};
  for (const char byte : delimiters) is_delimiter[static_cast<uint8_t>(byte)] = true;
  return EmitTokens(context, [&](std::string_view text, TokenSink emit) {
    if (delimiters.empty() || text.empty()) {
      for (size_t i = 0; i < text.size(); ++i) emit(text.substr(i, 1));
      return;
    }
    size_t start = 0;
    for (size_t end = 0; end <= text.size(); ++end) {
      if (end < text.size() && !is_delimiter[static_cast<uint8_t>(text[end])]) continue;
      if (end > start || !skip_empty) emit(text.substr(start, end - start));
      start = end + 1;
    }
  });
}

// In these two, a negative number of splits is no limit.
void SplitAtWhitespace(std::string_view text, int64_t most_splits, TokenSink emit) {
  for (int64_t splits = 0; splits != most_splits; ++splits) {
    text = absl::StripLeadingAsciiWhitespace(text);
    if (text.empty()) return;
    const size_t length = std::ranges::find_if(text, absl::ascii_isspace) - text.begin();
    emit(text.substr(0, length));
    text = absl::StripLeadingAsciiWhitespace(text.substr(length));
  }
  emit(text);
}

void SplitAtSeparator(std::string_view text, std::string_view separator, int64_t most_splits,
                      TokenSink emit) {
  for (int64_t splits = 0; splits != most_splits; ++splits) {
    // Unlike find, this takes linear time whatever the separator.
    const auto* found = static_cast<const char*>(
        memmem(text.data(), text.size(), separator.data(), separator.size()));
    if (found == nullptr) break;
    const size_t length = found - text.data();
    emit(text.substr(0, length));
    text.remove_prefix(length + separator.size());
  }
  emit(text);
}

absl::Status SplitAsPython(const int64_t& most_splits, KernelContext& context) {
  const auto& separator = context.input(1).scalar<std::string>();
  return EmitTokens(context, [&](std::string_view text, TokenSink emit) {
    if (separator.empty()) {
      SplitAtWhitespace(text, most_splits, emit);
    } else {
      SplitAtSeparator(text, separator, most_splits, emit);
    }
  });
}

absl::StatusOr<Kernel> MakeLength(const OpContext& op) { return MakeKernel(Length, UnitOf(op)); }

absl::StatusOr<Kernel> MakeSubstr(const OpContext& op) {
  Substrings params{.unit = UnitOf(op)};
  ASSIGN_OR_RETURN(params.texts, StridedView::Broadcast(op.shape(0), op.output_shape(0)));
  ASSIGN_OR_RETURN(params.ranges, StridedView::Broadcast(op.shape(1), op.output_shape(0)));
  return MakeKernel(Substr, std::move(params));
}

absl::StatusOr<Kernel> MakeSplit(const OpContext& op) {
  return MakeKernel(SplitAtBytes, op.attrs().Bool("skip_empty"));
}

absl::StatusOr<Kernel> MakeSplitV2(const OpContext& op) {
  return MakeKernel(SplitAsPython, op.attrs().Int("maxsplit"));
}

}  // namespace

void AddStringsKernels(KernelRegistry& kernels) {
  kernels.Add("StringLength", MakeLength);
  kernels.Add("Substr", MakeSubstr);
  kernels.Add("StringStrip", Strip);
  kernels.Add("StringSplit", MakeSplit);
  kernels.Add("StringSplitV2", MakeSplitV2);
}

}  // namespace partita
