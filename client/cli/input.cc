#include "client/cli/input.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "client/cli/literal.h"
#include "kernels/tensor/errors.h"

namespace partita::cli {
namespace {

void AppendUtf8(uint32_t code, std::string& out) {
  if (code < 0x80) {
    out += static_cast<char>(code);
    return;
  }
  const int trailing = 1 + static_cast<int>(code >= 0x800) + static_cast<int>(code >= 0x10000);
  out += static_cast<char>((0xff80U >> trailing) | (code >> (6 * trailing)));
  for (int i = trailing - 1; i >= 0; --i)
    out += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3f));
}

}  // namespace

absl::StatusOr<std::string> ReadInput(const std::string& path) {
  std::ostringstream content;
  if (path == "-") {
    content << std::cin.rdbuf();
    return std::move(content).str();
  }
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored))
    return InvalidArgument("'", path, "' is a folder, not a file");
  const std::ifstream file(path, std::ios::binary);
  if (!file) return absl::ErrnoToStatus(errno, absl::StrCat("cannot open '", path, "'"));
  content << file.rdbuf();
  return std::move(content).str();
}

// Windows PowerShell's `>` writes UTF-16 with a byte order mark.
std::string DecodeText(std::string bytes) {
  const bool is_big_endian = bytes.starts_with("\xfe\xff");
  if (!is_big_endian && !bytes.starts_with("\xff\xfe")) return bytes;
  const auto unit_at = [&](size_t i) -> uint32_t {
    const uint32_t first = static_cast<uint8_t>(bytes[i]);
    const uint32_t second = static_cast<uint8_t>(bytes[i + 1]);
    return is_big_endian ? first << 8 | second : second << 8 | first;
  };
  std::string text;
  for (size_t i = 2; i + 1 < bytes.size(); i += 2) {
    uint32_t code = unit_at(i);
    const bool starts_pair = code >> 10 == 0x36 && i + 3 < bytes.size();
    if (starts_pair) {
      i += 2;
      code = 0x10000 + ((code & 0x3ff) << 10 | (unit_at(i) & 0x3ff));
    }
    AppendUtf8(code, text);
  }
  return text;
}

// A binary message always has control bytes: they are its fields' tags.
bool IsText(std::string_view bytes) {
  return std::ranges::none_of(
      bytes, [](char c) { return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c); });
}

absl::StatusOr<Tensor> ReadTensor(std::string_view argument, DType dtype) {
  if (!absl::ConsumePrefix(&argument, "@")) return ParseLiteral(argument, dtype);
  ASSIGN_OR_RETURN(std::string bytes, ReadInput(std::string(argument)));
  absl::StatusOr<Tensor> tensor = ParseLiteral(DecodeText(std::move(bytes)), dtype);
  RETURN_IF_ERROR(WithContext(tensor.status(), argument));
  return tensor;
}

}  // namespace partita::cli
