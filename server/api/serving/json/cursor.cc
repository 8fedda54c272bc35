#include "server/api/serving/json/cursor.h"

#include "absl/strings/escaping.h"
#include "tensor/errors.h"

namespace partita {

std::string_view JsonCursor::TypeName() const {
  switch (type()) {
    case Type::kNull:
      return "Null";
    case Type::kBool:
      return token() == Token::kTrue ? "True" : "False";
    case Type::kNumber:
      return "Number";
    case Type::kString:
      return "String";
    case Type::kList:
      return "Array";
    case Type::kObject:
      break;
  }
  return "Object";
}

std::string_view JsonCursor::TakeString() {
  const auto span = std::bit_cast<JsonDocument::Span>(document_->values[at_++]);
  return std::string_view(document_->text).substr(span.offset, span.size);
}

void JsonCursor::Skip() {
  int64_t depth = 0;
  do {
    if (token() == Token::kList || token() == Token::kObject) ++depth;
    if (token() == Token::kEnd) --depth;
    ++at_;
  } while (depth > 0);
}

bool JsonCursor::IsBase64() const {
  if (type() != Type::kObject) return false;
  JsonCursor ahead = *this;
  ahead.Enter();
  if (!ahead.Next() || ahead.TakeString() != "b64" || ahead.type() != Type::kString) return false;
  ahead.Skip();
  return !ahead.Next();
}

absl::StatusOr<std::string> JsonCursor::TakeBytes() {
  if (type() == Type::kString) return std::string(TakeString());
  Enter();
  Skip();
  const std::string_view text = TakeString();
  Next();
  std::string bytes;
  if (absl::Base64Unescape(text, &bytes) || absl::WebSafeBase64Unescape(text, &bytes)) return bytes;
  return InvalidArgument("a \"b64\" string is not base64 (Unable to base64 decode)");
}

}  // namespace partita
