#include "graph/import/proto_text.h"

#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "formats/io/bounded_parse.h"
#include "formats/io/text.h"
#include "google/protobuf/empty.pb.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/text_format.h"
#include "tensor/errors.h"
#include "tensor/heap_guard.h"

namespace partita {
namespace {

namespace protobuf = google::protobuf;

constexpr int kMaxNesting = 100;

class FirstError final : public protobuf::io::ErrorCollector {
 public:
  void RecordError(int line, protobuf::io::ColumnNumber column, std::string_view message) override {
    if (text_.empty())
      text_ = absl::StrCat("line ", line + 1, ", column ", column + 1, ": ", message);
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

// Takes an Any of an unknown type as an empty message, so that all its fields are unknown.
class AnyTypeFinder final : public protobuf::TextFormat::Finder {
 public:
  const protobuf::Descriptor* FindAnyType(const protobuf::Message& message,
                                          const std::string& prefix,
                                          const std::string& name) const override {
    const protobuf::Descriptor* known = Finder::FindAnyType(message, prefix, name);
    return known != nullptr ? known : protobuf::Empty::descriptor();
  }
};

}  // namespace

absl::Status ParseProtoText(std::string_view text, UnknownFields unknown_fields,
                            protobuf::Message& message) {
  absl::ConsumePrefix(&text, kByteOrderMark);
  // Where lines end in CR alone, the first comment would swallow all the rest.
  const std::string lines =
      absl::StrContains(text, '\n') ? "" : absl::StrReplaceAll(text, {{"\r", "\n"}});
  if (!lines.empty()) text = lines;
  FirstError error;
  const AnyTypeFinder finder;
  protobuf::TextFormat::Parser parser;
  parser.SetFinder(&finder);
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(kMaxNesting);
  parser.AllowUnknownField(unknown_fields == UnknownFields::kSkip);
  const bool is_parsed = parser.Parse(BoundedStream(text).get(), &message);
  RETURN_IF_ERROR(HeapGuard::Check());
  return is_parsed ? absl::OkStatus() : InvalidArgument(error.text());
}

}  // namespace partita
