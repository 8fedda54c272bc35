// Kernels for StringToNumber and DecodeCSV.

#include "kernels/cpu/text/text_parsing.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/strided_copy.h"
#include "kernels/cpu/text/strings.h"
#include "kernels/framework/kernel.h"
#include "tensor/dispatch.h"
#include "tensor/interrupt.h"

namespace partita {

absl::Status ParseElement(std::string_view text, Tensor& tensor, int64_t index) {
  PollInterrupt(std::ssize(text));
  using ReadableTypes = IndexTypes::With<uint32_t, uint64_t, float, double, std::string>;
  const auto parse = [&]<typename T>() {
    T* element = tensor.mutable_data<T>() + index;
    if constexpr (std::is_same_v<T, std::string>) {
      *element = text;
      return true;
    } else if constexpr (std::is_same_v<T, float>) {
      return absl::SimpleAtof(text, element);
    } else if constexpr (std::is_same_v<T, double>) {
      return absl::SimpleAtod(text, element);
    } else {
      return absl::SimpleAtoi(text, element);
    }
  };
  ASSIGN_OR_RETURN(const bool is_valid, Dispatch<ReadableTypes>(tensor.dtype(), parse));
  if (is_valid) return absl::OkStatus();
  constexpr size_t kShownBytes = 64;
  const bool has_mark = text.starts_with("\xef\xbb\xbf");
  return InvalidArgument("'", absl::CEscape(text.substr(0, kShownBytes)), "' is not a valid ",
                         tensor.dtype(), has_mark ? ": it starts with a byte order mark" : "");
}

namespace {

absl::Status ToNumbers(KernelContext& context) {
  const std::span<const std::string> texts = context.input(0).values<std::string>();
  for (int64_t i = 0; i < std::ssize(texts); ++i)
    RETURN_IF_ERROR(ParseElement(texts[i], context.output(0), i));
  return absl::OkStatus();
}

struct CsvDialect {
  char delimiter = ',';
  bool has_quotes = true;
  std::string missing_value;
  // The columns to decode. If this is empty, all of them are decoded.
  std::vector<int64_t> columns;
};

// Reads the fields of one record, as RFC 4180 has them.
class FieldReader {
 public:
  FieldReader(const CsvDialect& dialect, std::string_view record)
      : dialect_(dialect),
        rest_(record),
        ends_in_empty_field_(record.ends_with(dialect.delimiter)) {}

  bool HasNext() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of("\r\n"), rest_.size()));
    return !rest_.empty() || ends_in_empty_field_;
  }

  // The result stays valid until the next call.
  absl::StatusOr<std::string_view> Next() {
    if (rest_.empty()) ends_in_empty_field_ = false;
    if (dialect_.has_quotes && rest_.starts_with('"')) return NextQuoted();
    const std::string_view field = Take(std::min(rest_.find(dialect_.delimiter), rest_.size()));
    if (field.find_first_of(dialect_.has_quotes ? "\r\n\"" : "\r\n") != std::string_view::npos)
      return InvalidArgument("a field that is not quoted holds a quote or a line break");
    return field;
  }

 private:
  // Consumes a field of that length, and the delimiter after it.
  std::string_view Take(size_t length) {
    const std::string_view field = rest_.substr(0, length);
    rest_.remove_prefix(std::min(length + 1, rest_.size()));
    return field;
  }

  absl::StatusOr<std::string_view> NextQuoted() {
    for (size_t quote = rest_.find('"', 1); quote != std::string_view::npos;
         quote = rest_.find('"', quote + 2)) {
      if (quote + 1 == rest_.size() || rest_[quote + 1] == dialect_.delimiter) {
        unquoted_ = absl::StrReplaceAll(Take(quote + 1).substr(1, quote - 1), {{"\"\"", "\""}});
        return unquoted_;
      }
      if (rest_[quote + 1] != '"') return InvalidArgument("a quote within a field must be doubled");
    }
    return InvalidArgument("a quoted field has no closing quote");
  }

  const CsvDialect& dialect_;
  std::string_view rest_;
  bool ends_in_empty_field_;
  std::string unquoted_;
};

absl::Status StoreField(std::string_view field, const CsvDialect& dialect, const Tensor& fallback,
                        StringBudget& budget, Tensor& column, int64_t row) {
  if (!field.empty() && field != dialect.missing_value) return ParseElement(field, column, row);
  if (fallback.size() == 0) return InvalidArgument("it is required, but missing");
  const DType dtype = column.dtype();
  RETURN_IF_ERROR(budget.Spend(HeapBytes(dtype, fallback.data(), 1)));
  InterruptibleCopy(dtype, fallback.data(), column.mutable_data() + row * DTypeSize(dtype), 1);
  return absl::OkStatus();
}

absl::Status DecodeRecord(const CsvDialect& dialect, int64_t row, StringBudget& budget,
                          KernelContext& context) {
  FieldReader reader(dialect, context.input(0).data<std::string>()[row]);
  const int wanted = context.num_outputs();
  int output = 0;
  for (int64_t column = 0; output < wanted; ++column) {
    PollInterrupt();
    if (!reader.HasNext())
      return InvalidArgument("it has only ", output, " of the ", wanted, " fields");
    ASSIGN_OR_RETURN(const std::string_view field, reader.Next());
    if (!dialect.columns.empty() && dialect.columns[output] != column) continue;
    RETURN_IF_ERROR(WithContext(
        StoreField(field, dialect, context.input(1 + output), budget, context.output(output), row),
        "field ", output));
    ++output;
  }
  if (dialect.columns.empty() && reader.HasNext())
    return InvalidArgument("it has more than ", wanted, " fields");
  return absl::OkStatus();
}

absl::Status DecodeCsv(const CsvDialect& dialect, KernelContext& context) {
  StringBudget budget(context);
  for (int64_t row = 0; row < context.input(0).size(); ++row)
    RETURN_IF_ERROR(WithContext(DecodeRecord(dialect, row, budget, context), "record ", row));
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeDecodeCsv(const OpContext& op) {
  const Attrs& attrs = op.attrs();
  return MakeKernel(DecodeCsv, {.delimiter = attrs.String("field_delim")[0],
                                .has_quotes = attrs.Bool("use_quote_delim"),
                                .missing_value = attrs.String("na_value"),
                                .columns = attrs.Ints("select_cols")});
}

}  // namespace

void AddTextParsingKernels(KernelRegistry& kernels) {
  kernels.Add("StringToNumber", ToNumbers);
  kernels.Add("DecodeCSV", MakeDecodeCsv);
}

}  // namespace partita
