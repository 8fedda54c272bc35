// Kernels for DecodeRaw, DecodePaddedRaw, DecodeCompressed, EncodeBase64, DecodeBase64, ParseTensor
// and SerializeTensor.

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <limits>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "formats/tensor/serialized_tensor.h"
#include "formats/tensor/tensor_bytes.h"
#include "kernels/cpu/text/strings.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// Fills each row of the output with a string, cut or padded with zeros to fit.
absl::Status CopyBytes(const bool& is_little_endian, KernelContext& context) {
  Tensor& output = context.output(0);
  const size_t row_bytes = output.dim(-1) * DTypeSize(output.dtype());
  char* row = output.mutable_data<char>();
  for (const std::string& bytes : context.input(0).values<std::string>()) {
    PollInterrupt(row_bytes);
    std::fill(row + bytes.copy(row, row_bytes), row + row_bytes, 0);
    row += row_bytes;
  }
  if (!is_little_endian) SwapByteOrder(output);
  NormalizeBools(output);
  return absl::OkStatus();
}

absl::Status DecodeRaw(const bool& is_little_endian, KernelContext& context) {
  const std::span<const std::string> all = context.input(0).values<std::string>();
  const int64_t length = all.empty() ? 0 : std::ssize(all[0]);
  for (const std::string& bytes : all) {
    if (std::ssize(bytes) != length) {
      return InvalidArgument("all strings must have one length, but there are ", length, " and ",
                             bytes.size(), " bytes");
    }
  }
  const auto width = static_cast<int64_t>(DTypeSize(context.output_dtype(0)));
  if (length % width != 0) {
    return InvalidArgument("the strings have ", length, " bytes, which is not a multiple of ",
                           width, ", the size of ", context.output_dtype(0));
  }
  RETURN_IF_ERROR(
      context.AllocateOutput(0, Join(context.input(0).shape().dims(), Dims{length / width})));
  return CopyBytes(is_little_endian, context);
}

template <absl::Status (*Run)(const bool&, KernelContext&)>
absl::StatusOr<Kernel> MakeRawDecoder(const OpContext& op) {
  return MakeKernel(Run, op.attrs().Bool("little_endian"));
}

// As in TensorFlow, a stream that is cut short gives as much as it holds, and
// gzip may have several members.
absl::Status Inflate(std::string_view packed, bool is_gzip, StringBudget& budget,
                     std::string& out) {
  constexpr int kGzipHeader = 16;
  if (packed.size() > std::numeric_limits<uInt>::max())
    return InvalidArgument("a compressed string must be smaller than 4 GiB");
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(packed.data()),
                  .avail_in = static_cast<uInt>(packed.size())};
  if (inflateInit2(&stream, MAX_WBITS + (is_gzip ? kGzipHeader : 0)) != Z_OK)
    return ResourceExhausted("out of memory: cannot start to decompress");
  const absl::Cleanup end_stream = [&] { inflateEnd(&stream); };
  std::array<char, 1 << 14> chunk{};
  while (true) {
    stream.next_out = reinterpret_cast<Bytef*>(chunk.data());
    stream.avail_out = chunk.size();
    const int result = inflate(&stream, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) {
      return DataLoss("the compressed data is damaged: ",
                      stream.msg != nullptr ? stream.msg : zError(result));
    }
    RETURN_IF_ERROR(budget.Append({chunk.data(), chunk.size() - stream.avail_out}, out));
    if (result == Z_BUF_ERROR || (result == Z_STREAM_END && !is_gzip)) return absl::OkStatus();
    if (result == Z_STREAM_END) inflateReset(&stream);
  }
}

absl::Status Decompress(const std::string& format, KernelContext& context) {
  if (format.empty()) return context.SetOutput(0, context.TakeInput(0));
  StringBudget budget(context);
  return MapStrings(context, [&](const std::string& packed, std::string& out) {
    return Inflate(packed, format == "GZIP", budget, out);
  });
}

absl::StatusOr<Kernel> MakeDecompress(const OpContext& op) {
  return MakeKernel(Decompress, op.attrs().String("compression_type"));
}

absl::Status EncodeBase64(const bool& pads, KernelContext& context) {
  StringBudget budget(context);
  return MapStrings(context, [&](const std::string& bytes, std::string& text) -> absl::Status {
    const int64_t padded_size = 4 * CeilDiv(std::ssize(bytes), 3);
    RETURN_IF_ERROR(budget.Spend(padded_size));
    text = absl::WebSafeBase64Escape(bytes);
    if (pads) text.resize(padded_size, '=');
    return absl::OkStatus();
  });
}

absl::StatusOr<Kernel> MakeEncodeBase64(const OpContext& op) {
  return MakeKernel(EncodeBase64, op.attrs().Bool("pad"));
}

absl::Status DecodeBase64(KernelContext& context) {
  // Abseil would skip white space, and take a dot for padding.
  const auto is_foreign = [](char c) { return absl::ascii_isspace(c) || c == '.' || c == '\0'; };
  return MapStrings(context, [&](const std::string& text, std::string& bytes) {
    if (std::ranges::any_of(text, is_foreign) || !absl::WebSafeBase64Unescape(text, &bytes))
      return InvalidArgument("a string is not base64 in the web-safe alphabet");
    return absl::OkStatus();
  });
}

absl::Status Parse(KernelContext& context) {
  ASSIGN_OR_RETURN(Tensor tensor, ParseSerializedTensor(context.input(0).scalar<std::string>(),
                                                        context.allocator()));
  return context.SetOutput(0, std::move(tensor));
}

absl::Status Serialize(KernelContext& context) {
  // One copy is in the message, and one in its bytes.
  RETURN_IF_ERROR(context.RequireMemory(static_cast<int64_t>(context.input(0).byte_size()), 2));
  ASSIGN_OR_RETURN(*context.output(0).mutable_data<std::string>(),
                   SerializeTensor(context.input(0), StringLayout::kFields));
  return absl::OkStatus();
}

}  // namespace

void AddByteCodecKernels(KernelRegistry& kernels) {
  kernels.Add("DecodeRaw", MakeRawDecoder<DecodeRaw>);
  kernels.Add("DecodePaddedRaw", MakeRawDecoder<CopyBytes>);
  kernels.Add("DecodeCompressed", MakeDecompress);
  kernels.Add("EncodeBase64", MakeEncodeBase64);
  kernels.Add("DecodeBase64", DecodeBase64);
  kernels.Add("ParseTensor", Parse);
  kernels.Add("SerializeTensor", Serialize);
}

}  // namespace partita
