// Kernels for AsString, StringFormat, Print and PrintV2.

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/charconv.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "kernels/cpu/simd/convert.h"
#include "kernels/cpu/text/strings.h"
#include "kernels/framework/kernel.h"
#include "tensor/summary.h"

namespace partita {
namespace {

// A printf format for one element, and the dtype that the element is converted to for it.
struct ElementFormat {
  DType wide_dtype = DType::kInvalid;
  std::string format;
  // The most that the width and the precision add to one element.
  int64_t padding = 0;
};

bool FormatElement(const absl::UntypedFormatSpec& format, const Tensor& values, int64_t index,
                   std::string& out) {
  const auto print = [&](const auto&... parts) {
    return absl::FormatUntyped(&out, format, {absl::FormatArg(parts)...});
  };
  switch (values.dtype()) {
    case DType::kBool:
      out = values.data<bool>()[index] ? "true" : "false";
      return true;
    case DType::kInt64:
      return print(values.data<int64_t>()[index]);
    case DType::kUInt64:
      return print(values.data<uint64_t>()[index]);
    case DType::kFloat64:
      return print(values.data<double>()[index]);
    case DType::kComplex128:
      return print(values.data<Complex128>()[index].real(),
                   values.data<Complex128>()[index].imag());
    default:
      return print(values.data<std::string>()[index]);
  }
}

absl::Status AsString(const ElementFormat& element, KernelContext& context) {
  ASSIGN_OR_RETURN(const Tensor values,
                   Convert(context.env(), context.input(0), element.wide_dtype));
  RETURN_IF_ERROR(context.RequireMemory(values.size(), element.padding));
  const absl::UntypedFormatSpec format(element.format);
  StringBudget budget(context);
  for (int64_t i = 0; i < values.size(); ++i) {
    std::string& text = context.output(0).mutable_data<std::string>()[i];
    if (!FormatElement(format, values, i, text))
      return InvalidArgument("cannot write an element in the format ", element.format);
    RETURN_IF_ERROR(budget.Spend(std::ssize(text)));
  }
  return absl::OkStatus();
}

// The dtype in which elements are written, and printf's letter for it.
std::pair<DType, std::string_view> ConversionOf(const OpContext& op) {
  const DType dtype = op.dtype(0);
  if (kSignedTypes.contains(dtype)) return {DType::kInt64, "d"};
  if (kUnsignedTypes.contains(dtype)) return {DType::kUInt64, "u"};
  if (!kNumberTypes.contains(dtype)) return {dtype, "s"};
  const DType wide = kFloatTypes.contains(dtype) ? DType::kFloat64 : DType::kComplex128;
  if (op.attrs().Bool("shortest")) return {wide, "g"};
  return {wide, op.attrs().Bool("scientific") ? "e" : "f"};
}

absl::Status ForwardInput(KernelContext& context) {
  return context.SetOutput(0, context.TakeInput(0));
}

absl::StatusOr<Kernel> MakeAsString(const OpContext& op) {
  const int64_t width = std::max<int64_t>(op.attrs().Int("width"), 0);
  const int64_t precision = std::max<int64_t>(op.attrs().Int("precision"), -1);
  if (op.dtype(0) == DType::kString && width == 0) return Kernel(ForwardInput);
  const auto [wide_dtype, conversion] = ConversionOf(op);
  std::string format = absl::StrCat("%", op.attrs().String("fill"));
  if (width > 0) absl::StrAppend(&format, width);
  if (precision >= 0) absl::StrAppend(&format, ".", precision);
  format += conversion;
  int64_t padding = width + precision + 1;
  if (wide_dtype == DType::kComplex128) {
    format = absl::StrCat("(", format, ",", format, ")");
    padding *= 2;
  }
  return MakeKernel(AsString, {.wide_dtype = wide_dtype, .format = format, .padding = padding});
}

// Prints digits10 significant digits or, if those do not read back as the same number,
// max_digits10.
template <typename T>
std::string FloatToText(T value) {
  if (std::isnan(value)) return std::signbit(value) ? "-nan" : "nan";
  const std::string text = absl::StrFormat("%.*g", std::numeric_limits<T>::digits10, value);
  T read = 0;
  const bool is_exact =
      absl::from_chars(text.data(), text.data() + text.size(), read).ec == std::errc() &&
      read == value;
  return is_exact ? text : absl::StrFormat("%.*g", std::numeric_limits<T>::max_digits10, value);
}

std::string ElementToText(const Tensor& tensor, int64_t index) {
  switch (tensor.dtype()) {
    case DType::kBool:
      return tensor.data<bool>()[index] ? "1" : "0";
    case DType::kFloat16:
      return FloatToText(static_cast<float>(tensor.data<Half>()[index]));
    case DType::kBFloat16:
      return FloatToText(static_cast<float>(tensor.data<BFloat16>()[index]));
    case DType::kFloat32:
      return FloatToText(tensor.data<float>()[index]);
    case DType::kFloat64:
      return FloatToText(tensor.data<double>()[index]);
    case DType::kString:
      return absl::StrCat("\"", absl::Utf8SafeCEscape(tensor.data<std::string>()[index]), "\"");
    default:
      return ElementToString(tensor, index);
  }
}

// Lays a tensor out as NumPy does, with `edge` items at each end of every axis.
class TensorPrinter {
 public:
  TensorPrinter(const Tensor& tensor, int64_t edge, StringBudget& budget, std::string& out)
      : tensor_(tensor),
        strides_(tensor.shape().Strides()),
        edge_(edge < 0 ? tensor.size() : std::min(edge, tensor.size())),
        budget_(budget),
        out_(out) {}

  absl::Status Print(int axis, int64_t offset) {
    if (axis == tensor_.rank()) return Append(edge_ > 0 ? ElementToText(tensor_, offset) : "...");
    const int inner_axes = tensor_.rank() - axis - 1;
    const std::string gap =
        inner_axes == 0 ? " " : std::string(inner_axes, '\n') + std::string(axis + 1, ' ');
    const int64_t size = tensor_.dim(axis);
    RETURN_IF_ERROR(Append("["));
    for (int64_t i = 0; i < size; ++i) {
      const bool skips = i == edge_ && size > 2 * edge_;
      if (i > 0 || skips) RETURN_IF_ERROR(Append(gap));
      RETURN_IF_ERROR(skips ? Append("...") : Print(axis + 1, offset + i * strides_[axis]));
      if (skips) i = size - edge_ - 1;
    }
    return Append("]");
  }

 private:
  absl::Status Append(std::string_view piece) { return budget_.Append(piece, out_); }

  const Tensor& tensor_;
  Dims strides_;
  int64_t edge_;
  StringBudget& budget_;
  std::string& out_;
};

struct Template {
  // What stands before, between and after the inputs.
  std::vector<std::string> parts;
  int64_t edge = 0;
};

absl::Status Format(const Template& format, KernelContext& context) {
  StringBudget budget(context);
  std::string& out = *context.output(0).mutable_data<std::string>() = format.parts[0];
  for (int i = 0; i < context.num_inputs(); ++i) {
    RETURN_IF_ERROR(TensorPrinter(context.input(i), format.edge, budget, out).Print(0, 0));
    out += format.parts[i + 1];
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeFormat(const OpContext& op) {
  const Attrs& attrs = op.attrs();
  return MakeKernel(Format,
                    {.parts = absl::StrSplit(attrs.String("template"), attrs.String("placeholder")),
                     .edge = attrs.Int("summarize")});
}

absl::Status PrintText(KernelContext& context) {
  if (Printer* printer = context.env().printer)
    printer->Print(context.input(0).scalar<std::string>());
  return absl::OkStatus();
}

// Prints the inputs after the first, in the node's first `first_n` runs, and gives the first.
absl::Status PrintTensors(const Attrs& attrs, KernelContext& context) {
  // A log record has no room for more elements than this.
  constexpr int64_t kMaxElements = 1000;
  const int64_t first_n = attrs.Int("first_n");
  Printer* printer = context.env().printer;
  if (printer != nullptr && (first_n < 0 || std::cmp_less(context.ReserveInStream(1), first_n))) {
    const int64_t wanted = attrs.Int("summarize");
    const int64_t limit = wanted < 0 ? kMaxElements : std::min(wanted, kMaxElements);
    std::string text = attrs.String("message");
    for (const Tensor* input : context.inputs().subspan(1)) {
      const std::string elements = Summarize(*input, limit);
      absl::StrAppend(&text, input->rank() == 0 ? absl::StrCat("[", elements, "]") : elements);
    }
    printer->Print(text);
  }
  return ForwardInput(context);
}

absl::StatusOr<Kernel> MakePrintTensors(const OpContext& op) {
  return MakeKernel(PrintTensors, op.attrs());
}

}  // namespace

void AddStringFormatKernels(KernelRegistry& kernels) {
  kernels.Add("AsString", MakeAsString);
  kernels.Add("StringFormat", MakeFormat);
  kernels.Add("Print", MakePrintTensors);
  kernels.Add("PrintV2", PrintText);
}

}  // namespace partita
