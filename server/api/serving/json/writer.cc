#include "server/api/serving/json/writer.h"

#include <array>
#include <charconv>
#include <cmath>

#include "absl/strings/escaping.h"
#include "formats/io/bytes.h"
#include "formats/tensor/number.h"
#include "rapidjson/writer.h"
#include "server/api/reply_size.h"
#include "tensor/errors.h"

namespace partita {
namespace {

// Writes the fewest digits that round-trip, in a form that no reader takes for an integer.
template <typename T>
void AppendFloat(T value, std::string& out) {
  if (!std::isfinite(value)) {
    out += std::isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity";
    return;
  }
  std::array<char, 32> buffer;
  // Like TensorFlow Serving, it writes 0.0003 and 100000.0 in full, though an exponent is shorter.
  const std::to_chars_result written =
      std::abs(value) < 1e6
          ? std::to_chars(buffer.begin(), buffer.end(), value, std::chars_format::general)
          : std::to_chars(buffer.begin(), buffer.end(), value);
  const std::string_view text(buffer.data(), written.ptr);
  out += text;
  if (text.find_first_of(".e") == std::string_view::npos) out += ".0";
}

void AppendList(int64_t count, absl::FunctionRef<void(int64_t)> append_item, std::string& out) {
  out += '[';
  for (int64_t i = 0; i < count; ++i) {
    if (i > 0) out += ", ";
    append_item(i);
  }
  out += ']';
}

class TensorWriter {
 public:
  TensorWriter(std::string_view name, const Tensor& tensor, std::string& out)
      : tensor_(tensor), is_binary_(name.ends_with("_bytes")), out_(out) {}

  // Writes the slice of the tensor whose indices before `axis` flatten to `position`.
  void Append(int axis, int64_t position) {
    if (axis == tensor_.rank()) return AppendElement(position);
    const int64_t size = tensor_.dim(axis);
    AppendList(size, [&](int64_t i) { Append(axis + 1, position * size + i); }, out_);
  }

 private:
  void AppendElement(int64_t i) {
    switch (tensor_.dtype()) {
      case DType::kFloat32:
        return AppendFloat(tensor_.data<float>()[i], out_);
      case DType::kFloat64:
        return AppendFloat(tensor_.data<double>()[i], out_);
      case DType::kFloat16:
      case DType::kBFloat16:
        return AppendFloat(static_cast<float>(NumberAt(tensor_, i).real), out_);
      case DType::kBool:
        return absl::StrAppend(&out_, tensor_.data<bool>()[i] ? "true" : "false");
      case DType::kUInt64:
        return absl::StrAppend(&out_, tensor_.data<uint64_t>()[i]);
      case DType::kString:
        return AppendString(tensor_.data<std::string>()[i]);
      default:
        return absl::StrAppend(&out_, IntegerAt(tensor_, i));
    }
  }

  void AppendString(const std::string& bytes) {
    if (!is_binary_ && IsUtf8(bytes)) return AppendJsonText(bytes, out_);
    absl::StrAppend(&out_, R"({"b64": ")", absl::Base64Escape(bytes), R"("})");
  }

  const Tensor& tensor_;
  const bool is_binary_;
  std::string& out_;
};

void AppendParts(const NamedTensors& outputs, int axis, int64_t position, std::string& out) {
  const bool has_names = outputs.size() != 1;
  if (has_names) out += '{';
  for (const auto& [name, tensor] : outputs) {
    if (has_names) {
      if (name != outputs.begin()->first) out += ", ";
      AppendJsonText(name, out);
      out += ": ";
    }
    TensorWriter(name, tensor, out).Append(axis, position);
  }
  if (has_names) out += '}';
}

absl::Status CheckWritable(const Tensor& tensor) {
  if (!(kRealTypes | DTypeSet{DType::kBool, DType::kString}).contains(tensor.dtype()))
    return InvalidArgument("JSON has no form for tensor type: ", tensor.dtype());
  // Even a tensor with no elements may need many brackets.
  Dims sizes = tensor.shape().dims();
  std::ranges::replace(sizes, 0, 1);
  constexpr int64_t kMostItems = 100'000'000;
  if (Shape(sizes).num_elements() > kMostItems)
    return ResourceExhausted("it is too large for JSON");
  return CheckReplySize({&tensor, 1});
}

}  // namespace

void AppendJsonText(std::string_view text, std::string& out) {
  rapidjson::StringBuffer buffer;
  rapidjson::Writer<rapidjson::StringBuffer>(buffer).String(text.empty() ? "" : text.data(),
                                                            static_cast<uint32_t>(text.size()));
  out.append(buffer.GetString(), buffer.GetSize());
}

absl::StatusOr<std::string> PredictionsToJson(const NamedTensors& outputs, bool by_row) {
  std::optional<int64_t> rows;
  for (const auto& [name, tensor] : outputs) {
    RETURN_IF_ERROR(WithContext(CheckWritable(tensor), "output '", name, "'"));
    if (!by_row) continue;
    if (tensor.rank() == 0 || rows.value_or(tensor.dim(0)) != tensor.dim(0)) {
      return InvalidArgument(
          "output '", name, "' has shape ", tensor.shape(),
          tensor.rank() == 0 ? " (no shape information)" : " (inconsistent batch size)",
          ", so the outputs have no common rows; send 'inputs' in place of 'instances'");
    }
    rows = tensor.dim(0);
  }
  std::string out = by_row ? R"({"predictions": )" : R"({"outputs": )";
  if (by_row) {
    AppendList(rows.value_or(0), [&](int64_t row) { AppendParts(outputs, 1, row, out); }, out);
  } else {
    AppendParts(outputs, 0, 0, out);
  }
  out += "}\n";
  return out;
}

std::string ResultsToJson(const serving::ClassificationResult& result) {
  std::string out = R"({"results": )";
  const auto append_row = [&](int64_t row) {
    const auto& classes = result.classifications(static_cast<int>(row)).classes();
    const auto append_class = [&](int64_t i) {
      out += '[';
      AppendJsonText(classes[static_cast<int>(i)].label(), out);
      out += ", ";
      AppendFloat(classes[static_cast<int>(i)].score(), out);
      out += ']';
    };
    AppendList(classes.size(), append_class, out);
  };
  AppendList(result.classifications_size(), append_row, out);
  return out + "}\n";
}

std::string ResultsToJson(const serving::RegressionResult& result) {
  std::string out = R"({"results": )";
  const auto append_value = [&](int64_t i) {
    AppendFloat(result.regressions(static_cast<int>(i)).value(), out);
  };
  AppendList(result.regressions_size(), append_value, out);
  return out + "}\n";
}

}  // namespace partita
