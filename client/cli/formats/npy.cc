#include "client/cli/formats/npy.h"

#include <unicode/uchar.h>
#include <unicode/utf.h>

#include <algorithm>
#include <array>

#include "absl/strings/numbers.h"
#include "client/cli/formats/npy_header.h"
#include "formats/io/text.h"
#include "formats/tensor/number.h"
#include "formats/tensor/tensor_bytes.h"
#include "tensor/errors.h"

namespace partita {
namespace {

struct Kind {
  char letter;
  DTypeSet dtypes;
};

constexpr std::array<Kind, 5> kKinds = {{{'b', {DType::kBool}},
                                         {'i', kSignedTypes},
                                         {'u', kUnsignedTypes},
                                         {'f', {DType::kFloat16, DType::kFloat32, DType::kFloat64}},
                                         {'c', kComplexTypes}}};

// How one element is stored in the file.
struct Layout {
  DType dtype = DType::kInvalid;
  size_t size = 0;
  // The size of each number or character in the element, which is what byte order applies to.
  size_t unit = 1;
  bool is_big_endian = false;
};

absl::Status RefuseDescr(std::string_view descr, char letter) {
  switch (letter) {
    case 'O':
      return InvalidArgument(
          "it is a pickled object array, which only Python can read; "
          "save array.astype(float) or array.astype(str)");
    case 'M':
    case 'm':
      return InvalidArgument("it holds dates or durations (", descr,
                             "); save array.astype('int64')");
    case 'V':
      return InvalidArgument("it holds bytes of no type (", descr,
                             "), as NumPy saves bfloat16; save array.astype('float32')");
    default:
      return InvalidArgument("no tensor has its dtype, '", descr, "'; convert it with astype");
  }
}

absl::StatusOr<Layout> ParseLayout(std::string_view descr) {
  Layout layout{.is_big_endian = descr.starts_with('>')};
  const std::string_view type = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  const char letter = type.empty() ? '?' : type.front();
  uint32_t width = 0;
  if (type.empty() || !absl::SimpleAtoi(type.substr(1), &width) || width == 0)
    return RefuseDescr(descr, letter);
  if (letter == 'S' || letter == 'U') {
    layout.dtype = DType::kString;
    layout.unit = letter == 'U' ? sizeof(char32_t) : 1;
    layout.size = width * layout.unit;
    return layout;
  }
  const auto kind = std::ranges::find(kKinds, letter, &Kind::letter);
  for (int number = 0; kind != kKinds.end() && number < kDTypeLimit; ++number) {
    layout.dtype = static_cast<DType>(number);
    if (!kind->dtypes.contains(layout.dtype) || DTypeSize(layout.dtype) != width) continue;
    layout.size = width;
    layout.unit = letter == 'c' ? width / 2 : width;
    return layout;
  }
  return RefuseDescr(descr, letter);
}

absl::Status CheckLength(std::string_view data, const Shape& shape, size_t element_size) {
  if (std::cmp_less(data.size() / element_size, shape.num_elements())) {
    return InvalidArgument("the .npy file is cut short: it has ", data.size() / element_size,
                           " of the ", shape.num_elements(), " elements of ", shape);
  }
  const size_t extra = data.size() - shape.num_elements() * element_size;
  if (extra == 0) return absl::OkStatus();
  if (data.substr(data.size() - extra).starts_with(kNpyMagic))
    return InvalidArgument("the file holds several arrays; save each to a file of its own");
  return InvalidArgument("the .npy file has ", extra, " bytes after its last element");
}

// In Fortran order, the first axis changes fastest.
std::string ToRowMajor(std::string_view data, const Shape& shape, size_t element_size) {
  std::string ordered(data.size(), '\0');
  const Dims strides = shape.Strides();
  Dims position(shape.rank(), 0);
  int64_t target = 0;
  for (size_t source = 0; source < data.size(); source += element_size) {
    data.copy(&ordered[target * element_size], element_size, source);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      target += strides[axis];
      if (++position[axis] < shape[axis]) break;
      target -= strides[axis] * shape[axis];
      position[axis] = 0;
    }
  }
  return ordered;
}

absl::StatusOr<Tensor> DecodeStrings(std::string_view data, const Shape& shape,
                                     const Layout& layout) {
  ASSIGN_OR_RETURN(Tensor tensor,
                   Tensor::Allocate(HostAllocator::Default(), DType::kString, shape));
  for (int64_t i = 0; i < tensor.size(); ++i) {
    std::string& text = tensor.mutable_data<std::string>()[i];
    ByteReader element(data.substr(i * layout.size, layout.size));
    if (layout.unit == 1) {
      text = element.rest();
    } else {
      while (const std::optional<uint32_t> code = element.Fixed<uint32_t>()) {
        if (*code > UCHAR_MAX_VALUE || U_IS_SURROGATE(*code))
          return InvalidArgument("string ", i, " holds a code that is no Unicode character");
        AppendUtf8(*code, text);
      }
    }
    text.erase(text.find_last_not_of('\0') + 1);  // the padding
  }
  return tensor;
}

absl::StatusOr<std::string> EncodeStrings(const Tensor& tensor) {
  const std::span<const std::string> strings = tensor.values<std::string>();
  const bool is_unicode = std::ranges::all_of(strings, IsUtf8);
  size_t width = 1;
  for (const std::string& text : strings) {
    if (text.ends_with('\0'))
      return InvalidArgument("a string ends in a zero byte, which a .npy file cannot keep");
    width = std::max(width, is_unicode ? CodePoints(text).size() : text.size());
  }
  std::string bytes = EncodeNpyHeader(
      {.descr = absl::StrCat(is_unicode ? "<U" : "|S", width), .shape = tensor.shape()});
  for (const std::string& text : strings) {
    const size_t end = bytes.size() + width * (is_unicode ? sizeof(char32_t) : 1);
    if (is_unicode) {
      for (const char32_t code : CodePoints(text)) AppendFixed(code, bytes);
    } else {
      bytes += text;
    }
    bytes.resize(end);
  }
  return bytes;
}

}  // namespace

absl::StatusOr<Tensor> DecodeNpy(std::string_view bytes) {
  ByteReader reader(bytes);
  ASSIGN_OR_RETURN(const NpyHeader header, ReadNpyHeader(reader));
  ASSIGN_OR_RETURN(const Layout layout, ParseLayout(header.descr));
  std::string_view data = reader.rest();
  RETURN_IF_ERROR(CheckLength(data, header.shape, layout.size));
  std::string rearranged;
  if (header.is_fortran_order) {
    rearranged = ToRowMajor(data, header.shape, layout.size);
    data = rearranged;
  }
  if (layout.is_big_endian) {
    if (!header.is_fortran_order) rearranged = data;
    SwapByteOrder(rearranged, layout.unit);
    data = rearranged;
  }
  if (layout.dtype == DType::kString) return DecodeStrings(data, header.shape, layout);
  return TensorFromBytes(HostAllocator::Default(), layout.dtype, header.shape, data);
}

absl::StatusOr<std::string> EncodeNpy(const Tensor& tensor) {
  if (tensor.dtype() == DType::kString) return EncodeStrings(tensor);
  const DType dtype =
      tensor.dtype() == DType::kBFloat16 ? DType::kFloat32 : WidenedDType(tensor.dtype());
  const auto kind =
      std::ranges::find_if(kKinds, [&](const Kind& each) { return each.dtypes.contains(dtype); });
  if (kind == kKinds.end()) return InvalidArgument("a .npy file cannot hold ", dtype);
  ASSIGN_OR_RETURN(const Tensor widened, ConvertChecked(tensor, dtype));
  const size_t size = DTypeSize(dtype);
  const std::string descr = absl::StrCat(size == 1 ? "|" : "<", std::string(1, kind->letter), size);
  return absl::StrCat(EncodeNpyHeader({.descr = descr, .shape = tensor.shape()}), widened.bytes());
}

}  // namespace partita
