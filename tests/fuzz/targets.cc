#include "tests/fuzz/targets.h"

#include <array>

#include "absl/base/no_destructor.h"
#include "absl/log/absl_check.h"
#include "client/cli/formats/csv.h"
#include "client/cli/formats/literal.h"
#include "client/cli/formats/npy.h"
#include "formats/checkpoint/checkpoint_reader.h"
#include "formats/image/bmp.h"
#include "formats/image/gif.h"
#include "formats/image/jpeg.h"
#include "formats/image/png.h"
#include "formats/io/bytes.h"
#include "formats/io/text.h"
#include "formats/records/example.h"
#include "formats/records/tfrecord.h"
#include "formats/tensor/native_tensor.h"
#include "formats/tensor/serialized_tensor.h"
#include "graph/link/link.h"
#include "graph/link/model_file.h"
#include "partita/v1/partita.pb.h"
#include "server/api/serving/json/requests.h"

// The linker redirects calls of MaskCrc here. Every checksum is then zero, so mutated files pass
// the checksum tests and reach the parsers.
extern "C" uint32_t ZeroChecksum(uint32_t /*crc*/) asm("__wrap__ZN7partita7MaskCrcEj");
extern "C" uint32_t ZeroChecksum(uint32_t /*crc*/) { return 0; }

namespace partita::testing {
namespace {

// The budget is small, so that a large shape is refused at once.
Allocator& Memory() {
  static absl::NoDestructor<HostAllocator> memory(4 << 20);
  return *memory;
}

// Takes the input's first byte, and splits it into several small choices, as digits of mixed radix.
class Choices {
 public:
  explicit Choices(std::string_view& input) {
    if (input.empty()) return;
    rest_ = static_cast<uint8_t>(input[0]);
    input.remove_prefix(1);
  }

  int Below(int count) { return std::exchange(rest_, rest_ / count) % count; }

  DType PickDType() {
    using enum DType;
    constexpr std::array kDTypes = {kFloat32, kInt64,   kString,  kBool,
                                    kUInt8,   kFloat16, kFloat64, kComplex64};
    return kDTypes[Below(kDTypes.size())];
  }
  DType PickDTypeOrNone() { return Below(2) == 0 ? DType::kInvalid : PickDType(); }

 private:
  int rest_ = 0;
};

bool FuzzGraph(std::string_view input) {
  const Encoding encoding = Choices(input).Below(2) == 0 ? Encoding::kBinary : Encoding::kText;
  const absl::StatusOr<std::vector<Model>> models = ImportModels(input, encoding, Memory());
  if (!models.ok()) return false;
  bool links = false;
  for (const Model& model : *models) {
    for (const auto& [name, function] : model.functions)
      links |= LinkFunction(*function, model.functions, Memory()).ok();
    for (const EntryPoint& entry : model.entry_points)
      links |=
          LinkSubgraph(model.graph, entry.subgraph, entry.feed_types, model.functions, Memory())
              .ok();
    if (model.graph.size() == 0) continue;
    const SubgraphSpec last{.targets = {model.graph.node(model.graph.size() - 1).name()}};
    links |= LinkSubgraph(model.graph, last, {}, model.functions, Memory()).ok();
  }
  return links;
}

absl::StatusOr<Tensor> ParseNativeTensor(std::string_view bytes, DType expected) {
  v1::Tensor message;
  if (!message.ParseFromString(bytes)) return absl::InvalidArgumentError("not a tensor");
  return DecodeNativeTensor(message, Memory(), expected);
}

bool FuzzTensor(std::string_view input) {
  Choices choices(input);
  const absl::StatusOr<Tensor> tensor = choices.Below(2) == 0
                                            ? ParseSerializedTensor(input, Memory())
                                            : ParseNativeTensor(input, choices.PickDTypeOrNone());
  if (!tensor.ok()) return false;
  // Round trips of larger tensors would only slow the fuzzer down.
  if (tensor->size() > 1000) return true;
  const absl::StatusOr<std::string> bytes = SerializeTensor(*tensor, StringLayout::kPacked);
  if (bytes.ok() && tensor->dtype() != DType::kResource)
    ABSL_CHECK(Identical(*tensor, ParseSerializedTensor(*bytes, Memory()).value()));
  return true;
}

class BytesAsFile final : public ReadableFile {
 public:
  explicit BytesAsFile(std::string_view bytes) : bytes_(bytes) {}

  uint64_t size() const override { return bytes_.size(); }
  absl::Status ReadAt(uint64_t offset, std::span<char> out) const override {
    if (offset > size() || out.size() > size() - offset) return absl::DataLossError("too short");
    bytes_.copy(out.data(), out.size(), offset);
    return absl::OkStatus();
  }

 private:
  std::string_view bytes_;
};

// Every shard has the same data.
class CheckpointFiles final : public FileAccess {
 public:
  CheckpointFiles(std::string_view index, std::string_view data) : index_(index), data_(data) {}

  absl::StatusOr<std::unique_ptr<ReadableFile>> Open(std::string_view path) const override {
    return std::make_unique<BytesAsFile>(path.ends_with(".index") ? index_ : data_);
  }
  absl::StatusOr<std::unique_ptr<WritableFile>> Create(std::string_view /*path*/) const override {
    return ReadOnly();
  }
  absl::Status Rename(std::string_view /*from*/, std::string_view /*to*/) const override {
    return ReadOnly();
  }
  absl::Status Remove(std::string_view /*path*/) const override { return ReadOnly(); }

 private:
  static absl::Status ReadOnly() { return absl::PermissionDeniedError("read-only"); }

  std::string_view index_;
  std::string_view data_;
};

// The input holds the data shard, a slice to ask for, and the index. Each of the first two is
// preceded by a byte with its length.
bool FuzzCheckpoint(std::string_view input) {
  ByteReader parts(input);
  const auto take = [&] { return parts.Bytes(parts.Fixed<uint8_t>().value_or(0)).value_or(""); };
  const std::string_view data = take();
  const std::optional<TensorSlice> slice = TensorSlice::Parse(take()).value_or(std::nullopt);
  const CheckpointFiles files(parts.rest(), data);
  absl::StatusOr<CheckpointReader> reader = CheckpointReader::Open(files, "model", Memory());
  if (!reader.ok()) return false;
  bool reads = false;
  for (const std::string& name : reader->Names()) reads |= reader->Read(name, slice).ok();
  return reads;
}

bool ParsePrediction(std::string_view body, DType dtype) {
  const absl::StatusOr<JsonRequest> request = JsonRequest::Parse(body);
  if (!request.ok()) return false;
  Signature signature{.inputs = {{"x", {.dtype = dtype}}}};
  if (ReadJsonInputs(*request, signature, Memory()).ok()) return true;
  signature.inputs["y"].dtype = DType::kInt32;
  return ReadJsonInputs(*request, signature, Memory()).ok();
}

bool FuzzJson(std::string_view input) {
  Choices choices(input);
  const int parser = choices.Below(3);
  if (parser == 0) return ParsePrediction(input, choices.PickDType());
  if (parser == 1) return ParseLiteral(input, choices.PickDTypeOrNone()).ok();
  const absl::StatusOr<JsonRequest> request = JsonRequest::Parse(input);
  serving::Input examples;
  return request.ok() && ReadJsonExamples(*request, examples).ok();
}

bool FuzzNpy(std::string_view input) {
  const absl::StatusOr<Tensor> tensor = DecodeNpy(input);
  if (!tensor.ok()) return false;
  const absl::StatusOr<std::string> again = EncodeNpy(*tensor);
  if (again.ok()) ABSL_CHECK(Identical(*tensor, DecodeNpy(*again).value()));
  return true;
}

bool FuzzCsv(std::string_view input) {
  Choices choices(input);
  CsvOptions options;
  const int variation = choices.Below(5);
  if (variation == 1 || variation == 2) options.has_header = variation == 1;
  if (variation == 3) options = {.delimiter = ';', .decimal_mark = ','};
  if (variation == 4) options.columns = {"b", "a"};
  return ParseCsv(DecodeKnownText(std::string(input)), choices.PickDTypeOrNone(), options).ok();
}

bool FuzzExample(std::string_view input) {
  const int parser = Choices(input).Below(4);
  std::map<std::string, Tensor> features;
  std::map<std::string, std::vector<Tensor>> lists;
  const auto destination_for = [&](std::string_view name) {
    return name == "skip" ? nullptr : &features[std::string(name)];
  };
  const auto steps_for = [&](std::string_view name) {
    return name == "skip" ? nullptr : &lists[std::string(name)];
  };
  if (parser == 0) return ParseExample(input, Memory(), destination_for).ok();
  if (parser == 1) return ParseSequenceExample(input, Memory(), destination_for, steps_for).ok();
  return parser == 2 ? ExampleFromJson(input).ok() : SplitRecords(input).ok();
}

bool FuzzImage(std::string_view input) {
  Choices choices(input);
  const int format = choices.Below(4);
  const int channels = choices.Below(5);
  const bool flag = choices.Below(2) == 1;
  if (format == 0) return DecodeBmp(input, channels < 3 ? 0 : channels, Memory()).ok();
  if (format == 1) return DecodeGif(input, flag, Memory()).ok();
  if (format == 2) return DecodePng(input, channels, flag, Memory()).ok();
  JpegDecoding options{.channels = channels % 2 == 1 ? channels : 0,
                       .ratio = 1 << choices.Below(3),
                       .recovers_truncated = flag};
  if (choices.Below(2) == 1) options.crop = {.top = 1, .left = 2, .height = 3, .width = 4};
  return DecodeJpeg(input, options, Memory()).ok();
}

}  // namespace

const std::map<std::string, FuzzTarget>& FuzzTargets() {
  static const absl::NoDestructor<std::map<std::string, FuzzTarget>> targets({
      {"checkpoint", FuzzCheckpoint},
      {"csv", FuzzCsv},
      {"example", FuzzExample},
      {"graph", FuzzGraph},
      {"image", FuzzImage},
      {"json", FuzzJson},
      {"npy", FuzzNpy},
      {"tensor", FuzzTensor},
  });
  return *targets;
}

}  // namespace partita::testing
