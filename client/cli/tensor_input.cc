#include "client/cli/tensor_input.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "client/cli/files.h"
#include "client/cli/formats/literal.h"
#include "client/cli/formats/npy.h"
#include "formats/io/text.h"
#include "formats/tensor/native_tensor.h"
#include "formats/tensor/number.h"
#include "google/protobuf/json/json.h"
#include "partita/v1/partita.pb.h"
#include "tensor/errors.h"

namespace partita::cli {
namespace {

struct ForeignFormat {
  std::string_view magic;
  std::string_view problem;
};

constexpr std::array<ForeignFormat, 5> kForeignFormats = {{
    {"PK\x03\x04",
     "it is a zip archive, such as .npz or .xlsx; give one .npy file of it, or a sheet as CSV"},
    {"\x80", "it is a Python pickle; write the array with numpy.save"},
    {"\x1f\x8b", "it is compressed with gzip; unpack it first"},
    {"\x89HDF", "it is an HDF5 file; write the array with numpy.save"},
    {"\xd0\xcf\x11\xe0", "it is an Excel workbook; save the sheet as CSV"},
}};

absl::Status RefuseForeign(std::string_view bytes) {
  for (const ForeignFormat& format : kForeignFormats) {
    if (bytes.starts_with(format.magic)) return InvalidArgument(format.problem);
  }
  return absl::OkStatus();
}

bool StartsWithOneOf(std::string_view text, std::string_view marks) {
  return absl::StripLeadingAsciiWhitespace(text).find_first_of(marks) == 0;
}

// Parses a Tensor message in JSON, either alone or as `variables read --json` prints it.
absl::StatusOr<Tensor> ParseTensorObject(std::string_view text, DType dtype) {
  google::protobuf::json::ParseOptions options;
  options.case_insensitive_enum_parsing = true;
  // The legacy parser would read a null in a list as zero.
  options.allow_legacy_nonconformant_behavior = false;
  v1::ReadVariableResponse reply;
  if (!google::protobuf::json::JsonStringToMessage(text, &reply, options).ok()) {
    reply.Clear();
    RETURN_IF_ERROR(WithContext(
        google::protobuf::json::JsonStringToMessage(text, reply.mutable_value(), options),
        R"(an object must be like {"dtype": "FLOAT32", "shape": [2], "values": [1, 2]})"));
  }
  ASSIGN_OR_RETURN(const Tensor tensor,
                   DecodeNativeTensor(reply.value(), HostAllocator::Default(), dtype));
  return ConvertChecked(tensor, dtype);
}

absl::StatusOr<Tensor> ParseJson(std::string_view text, DType dtype) {
  if (!StartsWithOneOf(text, "{")) return ParseLiteral(text, dtype);
  if (dtype != DType::kString) return ParseTensorObject(text, dtype);
  // A function may well take a JSON document as one string.
  absl::StatusOr<Tensor> tensor = ParseTensorObject(text, DType::kInvalid);
  return tensor.ok() && tensor->dtype() == dtype ? tensor : ParseLiteral(text, dtype);
}

absl::StatusOr<Tensor> FitTable(const Tensor& table, const PartialShape& expected) {
  const std::span<const int64_t> wanted = expected.dims();
  if (!expected.has_rank() || wanted.size() == 2) return table;
  if (wanted.empty() && table.size() == 1) return table.Reshaped({});
  if (wanted.size() == 1 && (table.dim(0) == 1 || table.dim(1) == 1))
    return table.Reshaped({table.size()});
  if (wanted.size() > 2) {
    const absl::StatusOr<Shape> row = Shape::Create(wanted.subspan(1));
    if (row.ok() && row->num_elements() == table.dim(1))
      return table.Reshaped(Shape(Join(Dims{table.dim(0)}, row->dims())));
  }
  const bool may_be_decimals = wanted.size() < 2 && table.dim(1) == 2;
  return InvalidArgument("it has ", table.dim(0), " rows of ", table.dim(1),
                         " fields, which do not make the shape ", expected,
                         may_be_decimals ? kDecimalCommaAdvice : "");
}

// Returns an empty string if the format can be told only by parsing the text.
std::string_view FormatOf(const std::string& path, std::string_view bytes) {
  const std::string extension = ExtensionOf(path);
  if (bytes.starts_with(kNpyMagic) || extension == ".npy" || extension == ".npz") return "npy";
  if (extension == ".csv" || extension == ".tsv") return "csv";
  return extension == ".json" ? "json" : "";
}

absl::StatusOr<Tensor> ParseFile(std::string bytes, std::string_view format, DType dtype,
                                 const PartialShape& expected, const CsvOptions& csv) {
  if (format == "bytes") return ConvertChecked(Tensor::Scalar(bytes), dtype);
  if (format.empty() && dtype == DType::kString)
    return ParseJson(DecodeIfHasBom(std::move(bytes)), dtype);
  RETURN_IF_ERROR(RefuseForeign(bytes));
  if (format == "npy") {
    ASSIGN_OR_RETURN(const Tensor array, DecodeNpy(bytes));
    return ConvertChecked(array, dtype);
  }
  const std::string text = DecodeKnownText(std::move(bytes));
  if (text.find('\0') != std::string::npos)
    return InvalidArgument("it is neither text nor a .npy file", kByteOrderMarkAdvice);
  if (format != "csv") {
    absl::StatusOr<Tensor> tensor = ParseJson(text, dtype);
    if (tensor.ok() && tensor->dtype() == DType::kString) RETURN_IF_ERROR(CheckUtf8(text));
    const bool has_fields =
        absl::StripAsciiWhitespace(text).find_first_of(",;| \t\r\n") != std::string_view::npos;
    if (tensor.ok() || format == "json" || StartsWithOneOf(text, "[{") || !has_fields)
      return tensor;
  }
  ASSIGN_OR_RETURN(const Tensor table, ParseCsv(text, dtype, csv));
  return FitTable(table, expected);
}

}  // namespace

absl::StatusOr<Tensor> ReadTensor(std::string_view argument, DType dtype,
                                  const PartialShape& expected, const InputOptions& options) {
  if (!absl::ConsumePrefix(&argument, "@")) return ParseJson(argument, dtype);
  const std::string path(argument);
  ASSIGN_OR_RETURN(std::string bytes, ReadInput(path));
  const std::string_view format =
      options.format.empty() ? FormatOf(path, bytes) : std::string_view(options.format);
  absl::StatusOr<Tensor> tensor = ParseFile(std::move(bytes), format, dtype, expected, options.csv);
  RETURN_IF_ERROR(WithContext(tensor.status(), path == "-" ? "standard input" : path));
  return tensor;
}

}  // namespace partita::cli
