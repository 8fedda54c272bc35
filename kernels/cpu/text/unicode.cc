// Kernels that decode, encode and transcode Unicode strings, change their case and find their
// scripts, all with ICU.

#include <unicode/locid.h>
#include <unicode/uchar.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>
#include <unicode/uscript.h>

#include <algorithm>
#include <optional>

#include "absl/strings/ascii.h"
#include "kernels/cpu/sparse/sparse_tensor.h"
#include "kernels/cpu/text/strings.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// ICU counts in 32 bits, and a text may grow on its way through.
constexpr int64_t kLongestText = int64_t{1} << 28;
// An upper bound on the scratch memory that a kernel needs for each byte or character.
constexpr int64_t kScratchBytes = 12;

absl::Status CheckLength(const KernelContext& context, int64_t length) {
  if (length > kLongestText)
    return InvalidArgument("a Unicode string may be ", kLongestText, " long, but one is ", length);
  return context.RequireMemory(length, kScratchBytes);
}

bool Failed(UErrorCode error) { return U_FAILURE(error) != 0; }

struct CaseChange {
  bool to_upper = false;
  bool is_ascii = true;
};

absl::Status ChangeCase(const CaseChange& change, KernelContext& context) {
  return MapStrings(context, [&](const std::string& text, std::string& out) -> absl::Status {
    if (change.is_ascii) {
      out = change.to_upper ? absl::AsciiStrToUpper(text) : absl::AsciiStrToLower(text);
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(CheckLength(context, std::ssize(text)));
    icu::UnicodeString wide = icu::UnicodeString::fromUTF8(text);
    // The result must not depend on the daemon's language.
    const icu::Locale& locale = icu::Locale::getRoot();
    (change.to_upper ? wide.toUpper(locale) : wide.toLower(locale)).toUTF8String(out);
    return absl::OkStatus();
  });
}

absl::Status FindScripts(KernelContext& context) {
  auto* out = context.output(0).mutable_data<int32_t>();
  for (const int32_t character : context.input(0).values<int32_t>()) {
    PollInterrupt();
    UErrorCode error = U_ZERO_ERROR;
    const UScriptCode script = uscript_getScript(character, &error);
    *out++ = Failed(error) ? USCRIPT_INVALID_CODE : script;
  }
  return absl::OkStatus();
}

// The attributes of the ops that decode, encode and transcode. Each op uses some of them.
struct Coding {
  std::string input_encoding;
  // The bytes in a code unit of the output.
  int output_unit = 1;
  bool fails_on_malformed = false;
  bool fails_on_control = false;
  bool replaces_control = false;
  // The character that replaces a malformed one. If it is unset, malformed characters are dropped.
  std::optional<UChar32> replacement;
};

class Decoder {
 public:
  // Is called with each character, and the offset of the byte at which it starts.
  using Sink = absl::FunctionRef<void(UChar32, int64_t)>;

  explicit Decoder(const Coding& coding) : coding_(coding) {}
  // It cannot be copied, because ICU's converter holds the address of `is_malformed_`.
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;

  absl::Status Open() {
    // The name is looked up first, because ucnv_open would treat an unknown name as that of a file.
    UErrorCode error = U_ZERO_ERROR;
    const char* known = ucnv_getAlias(coding_.input_encoding.c_str(), 0, &error);
    if (known != nullptr) converter_.adoptInstead(ucnv_open(known, &error));
    if (known == nullptr || Failed(error))
      return InvalidArgument("'", coding_.input_encoding, "' is not a known encoding");
    ucnv_setToUCallBack(converter_.getAlias(), NoteMalformed, &is_malformed_, nullptr, nullptr,
                        &error);
    return absl::OkStatus();
  }

  absl::Status Decode(std::string_view text, Sink emit) {
    ucnv_resetToUnicode(converter_.getAlias());
    const char* const end = text.data() + text.size();
    for (const char* next = text.data(); next < end;) {
      PollInterrupt();
      const int64_t start = next - text.data();
      is_malformed_ = false;
      UErrorCode error = U_ZERO_ERROR;
      const UChar32 character = ucnv_getNextUChar(converter_.getAlias(), &next, end, &error);
      // The remaining bytes held no character, only a byte order mark or a shift sequence.
      if (error == U_INDEX_OUTOFBOUNDS_ERROR) break;
      const bool is_control = coding_.replaces_control && character < 0x20 && !is_malformed_;
      if (Failed(error) || (is_malformed_ && coding_.fails_on_malformed))
        return InvalidArgument("a string is not valid ", coding_.input_encoding, " at byte ",
                               start);
      if (is_control && coding_.fails_on_control)
        return InvalidArgument("a string has a control character at byte ", start);
      if (!is_malformed_ && !is_control) {
        emit(character, start);
      } else if (coding_.replacement) {
        emit(*coding_.replacement, start);
      }
    }
    return absl::OkStatus();
  }

 private:
  static void NoteMalformed(const void* flag, UConverterToUnicodeArgs* arguments, const char* bytes,
                            int32_t count, UConverterCallbackReason reason, UErrorCode* error) {
    // The reasons after UCNV_IRREGULAR are not errors, but resets, closes and clones of the
    // converter.
    if (reason <= UCNV_IRREGULAR) *static_cast<bool*>(const_cast<void*>(flag)) = true;
    UCNV_TO_U_CALLBACK_SUBSTITUTE(nullptr, arguments, bytes, count, reason, error);
  }

  const Coding& coding_;
  bool is_malformed_ = false;
  icu::LocalUConverterPointer converter_;
};

// Writes UTF-8, or big-endian UTF-16 or UTF-32. ICU's converters cannot do the last two, because
// they replace an unpaired surrogate, which TensorFlow writes as it is under `errors=ignore`.
void Encode(const icu::UnicodeString& text, int unit, std::string& out) {
  if (unit == 1) {
    text.toUTF8String(out);
    return;
  }
  for (int32_t i = 0; i < text.length(); i = unit == 2 ? i + 1 : text.moveIndex32(i, 1)) {
    PollInterrupt();
    const UChar32 code = unit == 2 ? text.charAt(i) : text.char32At(i);
    for (int byte = unit - 1; byte >= 0; --byte) out += static_cast<char>(code >> (8 * byte));
  }
}

absl::Status DecodeStrings(const Coding& coding, KernelContext& context) {
  Decoder decoder(coding);
  RETURN_IF_ERROR(decoder.Open());
  const bool wants_starts = context.num_outputs() > 2;
  const std::span<const std::string> texts = context.input(0).values<std::string>();
  std::vector<int32_t> characters;
  std::vector<int64_t> starts;
  StringBudget budget(context);
  RETURN_IF_ERROR(WriteRowSplit(context.output(0), 0, 0));
  for (int64_t row = 0; row < std::ssize(texts); ++row) {
    RETURN_IF_ERROR(budget.Spend(std::ssize(texts[row]) * kScratchBytes));
    RETURN_IF_ERROR(decoder.Decode(texts[row], [&](UChar32 character, int64_t start) {
      characters.push_back(character);
      if (wants_starts) starts.push_back(start);
    }));
    RETURN_IF_ERROR(WriteRowSplit(context.output(0), row + 1, std::ssize(characters)));
  }
  RETURN_IF_ERROR(context.AllocateOutput(1, {std::ssize(characters)}));
  std::ranges::copy(characters, context.output(1).mutable_data<int32_t>());
  if (wants_starts) {
    RETURN_IF_ERROR(context.AllocateOutput(2, {std::ssize(starts)}));
    std::ranges::copy(starts, context.output(2).mutable_data<int64_t>());
  }
  return absl::OkStatus();
}

absl::Status EncodeRows(const Coding& coding, KernelContext& context) {
  const std::span<const int32_t> characters = context.input(0).values<int32_t>();
  ASSIGN_OR_RETURN(const Dims splits, ReadRowSplits(context.input(1), std::ssize(characters)));
  const int64_t rows = std::ssize(splits) - 1;
  RETURN_IF_ERROR(context.AllocateOutput(0, {rows}));
  for (int64_t row = 0; row < rows; ++row) {
    PollInterrupt();
    const int64_t length = splits[row + 1] - splits[row];
    RETURN_IF_ERROR(CheckLength(context, length));
    icu::UnicodeString text;
    for (const int32_t character : characters.subspan(splits[row], length)) {
      PollInterrupt();
      const bool is_valid = U_IS_UNICODE_CHAR(character);
      if (!is_valid && coding.fails_on_malformed)
        return InvalidArgument(character, " is not the code point of a character");
      // As in TensorFlow, `ignore` leaves out only what is out of range, which ICU drops.
      text.append(is_valid ? character : coding.replacement.value_or(character));
    }
    Encode(text, coding.output_unit, context.output(0).mutable_data<std::string>()[row]);
  }
  return absl::OkStatus();
}

absl::Status Transcode(const Coding& coding, KernelContext& context) {
  Decoder decoder(coding);
  RETURN_IF_ERROR(decoder.Open());
  StringBudget budget(context);
  return MapStrings(context, [&](const std::string& text, std::string& out) -> absl::Status {
    RETURN_IF_ERROR(CheckLength(context, std::ssize(text)));
    icu::UnicodeString wide;
    RETURN_IF_ERROR(decoder.Decode(
        text, [&](UChar32 character, int64_t /*start*/) { wide.append(character); }));
    Encode(wide, coding.output_unit, out);
    return budget.Spend(std::ssize(out));
  });
}

template <absl::Status (*Run)(const Coding&, KernelContext&)>
absl::StatusOr<Kernel> MakeCoder(const OpContext& op) {
  const Attrs& attrs = op.attrs();
  Coding coding{.fails_on_malformed = attrs.String("errors") == "strict"};
  if (attrs.String("errors") != "ignore")
    coding.replacement = static_cast<UChar32>(attrs.Int("replacement_char"));
  if (attrs.Has("input_encoding")) {
    coding.input_encoding = attrs.String("input_encoding");
    coding.replaces_control = attrs.Bool("replace_control_characters");
  }
  if (attrs.Has("output_encoding")) {
    const std::string& encoding = attrs.String("output_encoding");
    if (encoding != "UTF-8") coding.output_unit = encoding == "UTF-16-BE" ? 2 : 4;
    // TensorFlow's strict decoding replaces control characters, and its strict transcoding fails.
    coding.fails_on_control = coding.fails_on_malformed;
  }
  return MakeKernel(Run, std::move(coding));
}

absl::StatusOr<Kernel> MakeChangeCase(const OpContext& op) {
  return MakeKernel(ChangeCase, {.to_upper = op.name() == "StringUpper",
                                 .is_ascii = op.attrs().String("encoding").empty()});
}

}  // namespace

void AddUnicodeKernels(KernelRegistry& kernels) {
  for (const char* name : {"StringLower", "StringUpper"}) kernels.Add(name, MakeChangeCase);
  kernels.Add("UnicodeScript", FindScripts);
  for (const char* name : {"UnicodeDecode", "UnicodeDecodeWithOffsets"})
    kernels.Add(name, MakeCoder<DecodeStrings>);
  kernels.Add("UnicodeEncode", MakeCoder<EncodeRows>);
  kernels.Add("UnicodeTranscode", MakeCoder<Transcode>);
}

}  // namespace partita
