#include "formats/records/example.h"

#include "compat/example.pb.h"
#include "formats/io/bounded_parse.h"
#include "google/protobuf/json/json.h"
#include "google/protobuf/util/type_resolver_util.h"
#include "tensor/errors.h"

namespace partita {
namespace {

template <typename Field>
absl::StatusOr<Tensor> ToVector(const Field& values, Allocator& allocator) {
  using T = typename Field::value_type;
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(allocator, kDTypeOf<T>, {values.size()}));
  std::copy(values.begin(), values.end(), tensor.mutable_data<T>());
  return tensor;
}

absl::StatusOr<Tensor> ValuesOf(const tensorflow::Feature& feature, Allocator& allocator) {
  if (feature.has_bytes_list()) return ToVector(feature.bytes_list().value(), allocator);
  if (feature.has_float_list()) return ToVector(feature.float_list().value(), allocator);
  if (feature.has_int64_list()) return ToVector(feature.int64_list().value(), allocator);
  return Tensor();
}

absl::Status ReadFeatures(const tensorflow::Features& features, Allocator& allocator,
                          absl::FunctionRef<Tensor*(std::string_view)> destination_for) {
  for (const tensorflow::Features::Entry& entry : features.feature()) {
    Tensor* destination = destination_for(entry.key());
    if (destination == nullptr) continue;
    ASSIGN_OR_RETURN(*destination, ValuesOf(entry.value(), allocator));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ParseExample(std::string_view bytes, Allocator& allocator,
                          absl::FunctionRef<Tensor*(std::string_view)> destination_for) {
  tensorflow::Example example;
  RETURN_IF_ERROR(ParseBounded(bytes, example, "it is not a serialised Example"));
  return ReadFeatures(example.features(), allocator, destination_for);
}

absl::Status ParseSequenceExample(
    std::string_view bytes, Allocator& allocator,
    absl::FunctionRef<Tensor*(std::string_view)> destination_for,
    absl::FunctionRef<std::vector<Tensor>*(std::string_view)> steps_for) {
  tensorflow::SequenceExample example;
  RETURN_IF_ERROR(ParseBounded(bytes, example, "it is not a serialised SequenceExample"));
  for (const tensorflow::FeatureLists::Entry& entry : example.feature_lists().feature_list()) {
    std::vector<Tensor>* steps = steps_for(entry.key());
    if (steps == nullptr) continue;
    if ((steps->size() + entry.value().feature_size()) * sizeof(Tensor) > allocator.available())
      return ResourceExhausted("out of memory: list '", entry.key(), "' has too many steps");
    for (const tensorflow::Feature& step : entry.value().feature()) {
      ASSIGN_OR_RETURN(steps->emplace_back(), ValuesOf(step, allocator));
    }
  }
  return ReadFeatures(example.context(), allocator, destination_for);
}

absl::StatusOr<std::string> ExampleFromJson(std::string_view json) {
  namespace protobuf = google::protobuf;
  // Unlike a message's map, this way keeps the features in the order of the text.
  const std::unique_ptr<protobuf::util::TypeResolver> types(
      protobuf::util::NewTypeResolverForDescriptorPool("type.googleapis.com",
                                                       protobuf::DescriptorPool::generated_pool()));
  std::string bytes;
  const absl::Status status = protobuf::json::JsonToBinaryString(
      types.get(), "type.googleapis.com/tensorflow.JsonExample", json, &bytes);
  if (!status.ok()) return InvalidArgument("it is not an Example in JSON: ", status.message());
  return bytes;
}

}  // namespace partita
