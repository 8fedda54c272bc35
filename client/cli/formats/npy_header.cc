#include "client/cli/formats/npy_header.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/cli/formats/npy.h"
#include "tensor/errors.h"

namespace partita {
namespace {

constexpr size_t kAlignment = 64;

absl::Status Damaged(std::string_view key) {
  return InvalidArgument("the .npy header is damaged: it has no valid '", key, "'");
}

// The header is a Python dictionary. Returns its text from the key's value to the end.
std::string_view ValueOf(std::string_view dictionary, std::string_view key) {
  for (const char* quote : {"'", "\""}) {
    const size_t start = dictionary.find(absl::StrCat(quote, key, quote));
    if (start == std::string_view::npos) continue;
    std::string_view rest =
        absl::StripLeadingAsciiWhitespace(dictionary.substr(start + key.size() + 2));
    if (absl::ConsumePrefix(&rest, ":")) return absl::StripLeadingAsciiWhitespace(rest);
  }
  return "";
}

absl::StatusOr<std::string> ParseDescr(std::string_view value) {
  if (value.starts_with('[')) {
    return InvalidArgument(
        "it is a structured array, with named fields; save one field, or "
        "numpy.lib.recfunctions.structured_to_unstructured(array)");
  }
  const size_t end = value.find_first_of("'\"", 1);
  if (value.find_first_of("'\"") != 0 || end == std::string_view::npos) return Damaged("descr");
  return std::string(value.substr(1, end - 1));
}

absl::StatusOr<Shape> ParseShape(std::string_view value) {
  const size_t end = value.find(')');
  if (!value.starts_with('(') || end == std::string_view::npos) return Damaged("shape");
  Dims dims;
  for (std::string_view size :
       absl::StrSplit(value.substr(1, end - 1), ',', absl::SkipWhitespace())) {
    absl::ConsumeSuffix(&size, "L");  // Python 2's suffix for a long integer.
    if (!absl::SimpleAtoi(size, &dims.emplace_back())) return Damaged("shape");
  }
  return Shape::Create(dims);
}

absl::StatusOr<std::string_view> ReadDictionary(ByteReader& reader) {
  if (reader.Bytes(kNpyMagic.size()) != kNpyMagic)
    return InvalidArgument("it does not start as a .npy file does; write it with numpy.save");
  absl::Status cut_short = InvalidArgument("the .npy file is cut short in its header");
  const std::optional<uint8_t> major = reader.Fixed<uint8_t>();
  const std::optional<uint8_t> minor = reader.Fixed<uint8_t>();
  if (!minor) return cut_short;
  if (*major < 1 || *major > 3 || *minor != 0) {
    return InvalidArgument("it is a .npy file of version ", int{*major}, ".", int{*minor},
                           ", and only 1.0 to 3.0 are known");
  }
  std::optional<uint32_t> length;
  if (*major == 1) {
    length = reader.Fixed<uint16_t>();
  } else {
    length = reader.Fixed<uint32_t>();
  }
  const std::optional<std::string_view> dictionary = length ? reader.Bytes(*length) : std::nullopt;
  if (!dictionary) return cut_short;
  return *dictionary;
}

}  // namespace

absl::StatusOr<NpyHeader> ReadNpyHeader(ByteReader& reader) {
  ASSIGN_OR_RETURN(const std::string_view dictionary, ReadDictionary(reader));
  NpyHeader header;
  ASSIGN_OR_RETURN(header.descr, ParseDescr(ValueOf(dictionary, "descr")));
  const std::string_view order = ValueOf(dictionary, "fortran_order");
  header.is_fortran_order = order.starts_with("True");
  if (!header.is_fortran_order && !order.starts_with("False")) return Damaged("fortran_order");
  ASSIGN_OR_RETURN(header.shape, ParseShape(ValueOf(dictionary, "shape")));
  return header;
}

// Writes version 1, whose 16-bit header length is enough for the longest shape.
std::string EncodeNpyHeader(const NpyHeader& header) {
  std::string dictionary = absl::StrCat(
      "{'descr': '", header.descr,
      "', 'fortran_order': ", header.is_fortran_order ? "True" : "False", ", 'shape': (",
      absl::StrJoin(header.shape.dims(), ", "), header.shape.rank() == 1 ? "," : "", "), }");
  std::string bytes(kNpyMagic);
  bytes += {'\1', '\0'};
  const size_t used = bytes.size() + sizeof(uint16_t) + dictionary.size();
  dictionary.append(kAlignment - 1 - used % kAlignment, ' ').push_back('\n');
  AppendFixed(static_cast<uint16_t>(dictionary.size()), bytes);
  return bytes + dictionary;
}

}  // namespace partita
