#include "kernels/cpu/state/table_file.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "formats/io/file.h"
#include "kernels/cpu/text/strings.h"
#include "kernels/cpu/text/text_parsing.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

absl::Status CheckColumn(int64_t column, DType dtype) {
  if (column == TableFileFormat::kLineNumber && dtype != DType::kInt64)
    return InvalidArgument("line numbers are int64, but the table wants ", dtype);
  if (column == TableFileFormat::kWholeLine && dtype != DType::kString &&
      !kIntegerTypes.contains(dtype))
    return InvalidArgument("a whole line is a string or an integer, but the table wants ", dtype);
  return absl::OkStatus();
}

absl::StatusOr<std::string_view> FieldOf(std::string_view line, int64_t column, char delimiter) {
  if (column == TableFileFormat::kWholeLine) return line;
  for (int64_t i = 0; i < column; ++i) {
    const size_t end = line.find(delimiter);
    if (end == std::string_view::npos) {
      return InvalidArgument("it has no column ", column, " when it is split at '",
                             absl::CEscape({&delimiter, 1}), "'");
    }
    line.remove_prefix(end + 1);
  }
  return line.substr(0, line.find(delimiter));
}

absl::Status ReadColumn(const TableFileFormat& format, int64_t column, std::string_view line,
                        int64_t row, Tensor& out) {
  int64_t number = row;
  if (column != TableFileFormat::kLineNumber) {
    ASSIGN_OR_RETURN(const std::string_view field, FieldOf(line, column, format.delimiter));
    RETURN_IF_ERROR(ParseElement(field, out, row));
    // TensorFlow adds the offset to int32 fields too, though to no others.
    if (out.dtype() != DType::kInt32) return absl::OkStatus();
    number = IntegerAt(out, row);
  }
  if (__builtin_add_overflow(number, format.offset, &number) || !SetIntegerAt(out, row, number))
    return InvalidArgument("the offset ", format.offset, " takes it out of range");
  return absl::OkStatus();
}

absl::Status ReadLine(const TableFileFormat& format, std::string_view line, int64_t row,
                      Tensor& keys, Tensor& values) {
  if (line.empty()) return InvalidArgument("it is empty");
  RETURN_IF_ERROR(ReadColumn(format, format.key_column, line, row, keys));
  return ReadColumn(format, format.value_column, line, row, values);
}

// Refuses two kinds of file that TensorFlow would silently read into a table in which no word is
// found.
absl::Status CheckSavedForm(std::string_view text) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    return InvalidArgument("it starts with UTF-16's byte order mark; save it as UTF-8");
  if (!absl::StrContains(text, '\n') && absl::StrContains(absl::StripSuffix(text, "\r"), '\r'))
    return InvalidArgument("its lines end in CR alone; save it with LF or CR LF");
  return absl::OkStatus();
}

// Returns the text with each line ending in a line feed alone. A UTF-8 byte order mark stays in the
// first line, since the model was trained with the key that TensorFlow read.
absl::StatusOr<std::string> ReadLines(const KernelContext& context, std::string_view path) {
  if (path.empty()) return InvalidArgument("the name of the file is empty");
  ASSIGN_OR_RETURN(const std::unique_ptr<ReadableFile> file, context.files().Open(path));
  // The keys and the table will each be another copy.
  ASSIGN_OR_RETURN(std::string text, file->ReadAll(context.allocator().available() / 3));
  RETURN_IF_ERROR(WithContext(CheckSavedForm(text), "'", path, "'"));
  if (text.ends_with('\r')) text.pop_back();
  absl::StrReplaceAll({{"\r\n", "\n"}}, &text);
  if (!text.empty() && text.back() != '\n') text += '\n';
  return text;
}

}  // namespace

absl::StatusOr<std::pair<Tensor, Tensor>> ReadTableFile(const KernelContext& context,
                                                        const TableFileFormat& format,
                                                        const TableSpec& spec,
                                                        std::string_view path) {
  RETURN_IF_ERROR(CheckColumn(format.key_column, spec.key_dtype));
  RETURN_IF_ERROR(CheckColumn(format.value_column, spec.value_dtype));
  ASSIGN_OR_RETURN(const std::string text, ReadLines(context, path));
  const int64_t available = std::ranges::count(text, '\n');
  const int64_t count = format.lines < 0 ? available : format.lines;
  if (count > available)
    return InvalidArgument("'", path, "' has ", available, " lines, but the vocab_size is ", count);
  if (count == 0) return OutOfRange("there are no lines to read in '", path, "'");

  ASSIGN_OR_RETURN(Tensor keys, context.Allocate(spec.key_dtype, {count}));
  ASSIGN_OR_RETURN(Tensor values, context.Allocate(spec.value_dtype, {count}));
  std::string_view rest = text;
  for (int64_t row = 0; row < count; ++row) {
    PollInterrupt();
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(line.size() + 1);
    RETURN_IF_ERROR(WithContext(ReadLine(format, line, row, keys, values), "line ", row + 1,
                                " of '", path, "'"));
  }
  return std::pair(std::move(keys), std::move(values));
}

}  // namespace partita
