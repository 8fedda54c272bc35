#include "tensor/summary.h"

#include <array>
#include <charconv>

#include "absl/strings/escaping.h"
#include "tensor/dispatch.h"

namespace partita {
namespace {

template <typename T>
std::string PlainToString(T value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value ? "true" : "false";
  } else if constexpr (kIsHalf<T>) {
    return PlainToString(static_cast<float>(value));
  } else if constexpr (kIsComplex<T>) {
    return absl::StrCat(PlainToString(value.real()), std::signbit(value.imag()) ? "" : "+",
                        PlainToString(value.imag()), "j");
  } else {
    std::array<char, 32> text{};
    return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
  }
}

// Appends the part of the tensor at `axis` that starts with element `next`.
void AppendAxis(const Tensor& tensor, int axis, int64_t limit, int64_t& next, std::string& out) {
  if (axis == tensor.rank()) {
    out += ElementToString(tensor, next++);
    return;
  }
  out += '[';
  for (int64_t i = 0; i < tensor.dim(axis); ++i) {
    if (i > 0) out += ", ";
    if (next >= limit) {
      out += "...";
      break;
    }
    AppendAxis(tensor, axis + 1, limit, next, out);
  }
  out += ']';
}

}  // namespace

std::string ElementToString(const Tensor& tensor, int64_t index) {
  if (tensor.dtype() == DType::kString) {
    return absl::StrCat("\"", absl::Utf8SafeCHexEscape(tensor.data<std::string>()[index]), "\"");
  }
  std::string text = absl::StrCat("<", tensor.dtype(), ">");
  Visit<PlainTypes>(tensor.dtype(),
                    [&]<typename T>() { text = PlainToString(tensor.data<T>()[index]); });
  return text;
}

std::string Summarize(const Tensor& tensor, int64_t limit) {
  if (tensor.size() == 0) return "[]";
  std::string out;
  int64_t next = 0;
  AppendAxis(tensor, 0, limit, next, out);
  return out;
}

}  // namespace partita
