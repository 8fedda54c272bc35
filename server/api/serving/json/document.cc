#include "server/api/serving/json/document.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "formats/io/text.h"
#include "rapidjson/error/en.h"
#include "rapidjson/reader.h"
#include "tensor/errors.h"

namespace partita {
namespace {

using Token = JsonDocument::Token;

// RapidJSON's own conversion of numbers is either inexact or slow.
constexpr unsigned kFlags = rapidjson::kParseInsituFlag | rapidjson::kParseIterativeFlag |
                            rapidjson::kParseNanAndInfFlag | rapidjson::kParseStopWhenDoneFlag |
                            rapidjson::kParseNumbersAsStringsFlag;
// RapidJSON's SIMD loops read whole blocks, up to the one that has the final NUL.
constexpr size_t kPadding = 16;

// RapidJSON calls these in place of its base's.
// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method)
class Handler : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Handler> {
 public:
  explicit Handler(JsonDocument& document) : document_(document) {}

  bool Null() { return Add(Token::kNull); }
  bool Bool(bool value) { return Add(value ? Token::kTrue : Token::kFalse); }
  bool StartObject() { return Add(Token::kObject); }
  bool StartArray() { return Add(Token::kList); }
  bool EndObject(uint32_t /*count*/) { return Add(Token::kEnd); }
  bool EndArray(uint32_t /*count*/) { return Add(Token::kEnd); }

  // RapidJSON calls this for keys too.
  bool String(const char* start, uint32_t size, bool /*copy*/) {
    const auto offset = static_cast<uint32_t>(start - document_.text.data());
    return Add(Token::kString, JsonDocument::Span{.offset = offset, .size = size});
  }

  bool RawNumber(const char* start, uint32_t size, bool /*copy*/) {
    const auto read = [&](auto& value) {
      const std::from_chars_result result = std::from_chars(start, start + size, value);
      return result.ec == std::errc() && result.ptr == start + size;
    };
    if (int64_t value = 0; read(value)) return Add(Token::kInteger, value);
    if (uint64_t value = 0; read(value)) return Add(Token::kUnsigned, value);
    double value = 0;
    // Abseil rounds what is out of range to zero or infinity.
    return (read(value) || absl::SimpleAtod({start, size}, &value)) && Add(Token::kDouble, value);
  }

 private:
  template <typename Value = uint64_t>
  bool Add(Token token, Value value = {}) {
    document_.tokens.push_back(token);
    document_.values.push_back(std::bit_cast<uint64_t>(value));
    return true;
  }

  JsonDocument& document_;
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

}  // namespace

absl::StatusOr<std::unique_ptr<const JsonDocument>> JsonDocument::Parse(std::string_view body) {
  // A body may come from a file that an editor or a Windows shell saved.
  std::string decoded;
  const auto starts_wide = [&] { return absl::StrContains(body.substr(0, 4), '\0'); };
  if (starts_wide()) body = decoded = DecodeKnownText(std::string(body));
  absl::ConsumePrefix(&body, kByteOrderMark);
  auto document = std::make_unique<JsonDocument>();
  document->text.reserve(body.size() + kPadding);
  document->text.append(body).append(kPadding, '\0');
  // Reserve generously: growing would copy the values, and pages that are not written cost nothing.
  document->values.reserve(std::min<size_t>(body.size() / 4, 1 << 22));

  Handler handler(*document);
  rapidjson::InsituStringStream stream(document->text.data());
  const rapidjson::ParseResult result = rapidjson::Reader().Parse<kFlags>(stream, handler);
  if (!result.IsError()) return document;
  return InvalidArgument("JSON Parse error: ", rapidjson::GetParseError_En(result.Code()),
                         " at offset: ", result.Offset(),
                         starts_wide() ? kByteOrderMarkAdvice : "");
}

}  // namespace partita
