#include "client/cli/output.h"

#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "formats/native_tensor.h"
#include "kernels/tensor/errors.h"
#include "kernels/tensor/summary.h"

namespace partita::cli {
namespace {

std::string Printable(std::string_view text) {
  std::string printable;
  for (const char c : text) {
    if (absl::ascii_iscntrl(c)) {
      absl::StrAppendFormat(&printable, "\\x%02x", c);
    } else {
      printable += c;
    }
  }
  return printable;
}

}  // namespace

void PrintLine(std::string_view text) { std::cout << Printable(text) << '\n'; }

void PrintError(std::string_view text) { std::cerr << "partita: " << Printable(text) << '\n'; }

DType DTypeOf(v1::DataType dtype) { return DTypeFromNumber(dtype).value_or(DType::kInvalid); }

absl::StatusOr<std::string> FormatTensor(const v1::Tensor& message) {
  ASSIGN_OR_RETURN(const Tensor tensor, DecodeNativeTensor(message, HostAllocator::Default()));
  return Summarize(tensor, tensor.size());
}

}  // namespace partita::cli
