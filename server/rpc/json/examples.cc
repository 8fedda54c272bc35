// ParseJsonExamples.

#include "boost/json/monotonic_resource.hpp"
#include "boost/json/parse.hpp"
#include "formats/bytes.h"
#include "kernels/tensor/heap_guard.h"
#include "server/rpc/json/requests.h"
#include "server/rpc/json/syntax.h"

namespace partita {
namespace {

namespace json = boost::json;
namespace tf = tensorflow;

absl::StatusOr<std::string> BytesOf(const json::value& value) {
  if (value.is_string()) return std::string(value.get_string());
  const json::object* object = value.if_object();
  const json::value* text =
      object != nullptr && object->size() == 1 ? object->if_contains("b64") : nullptr;
  if (text != nullptr && text->is_string()) return DecodeBase64(text->get_string());
  return InvalidArgument("its values must be all strings or all numbers");
}

// A list with any float in it is one of floats, since JavaScript writes 2.0 as 2.
absl::Status DecodeFeature(const json::value& content, tf::Feature& feature) {
  const std::span<const json::value> values =
      content.is_array() ? std::span(content.get_array().data(), content.get_array().size())
                         : std::span(&content, 1);
  const auto is_integer = [](const json::value& value) {
    return value.is_int64() || value.is_bool();
  };
  const bool has_integers = std::ranges::all_of(values, is_integer);
  const bool has_numbers = std::ranges::all_of(values, &json::value::is_number);
  if (!has_integers && has_numbers && std::ranges::none_of(values, &json::value::is_double))
    return InvalidArgument("an integer does not fit in int64");
  for (const json::value& value : values) {
    if (has_integers) {
      feature.mutable_int64_list()->add_value(value.is_bool() ? int64_t{value.get_bool()}
                                                              : value.get_int64());
    } else if (has_numbers) {
      feature.mutable_float_list()->add_value(value.to_number<float>());
    } else {
      ASSIGN_OR_RETURN(*feature.mutable_bytes_list()->add_value(), BytesOf(value));
    }
  }
  return absl::OkStatus();
}

absl::Status DecodeExample(const json::value& value, tf::JsonExample& example) {
  if (!value.is_object()) return InvalidArgument("it must be an object");
  auto& features = *example.mutable_features()->mutable_feature();
  for (const json::key_value_pair& member : value.get_object()) {
    RETURN_IF_ERROR(HeapGuard::Check());
    const std::string name = ToUtf8(member.key());
    RETURN_IF_ERROR(
        WithContext(DecodeFeature(member.value(), features[name]), "feature '", name, "'"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ParseJsonExamples(std::string_view body, serving::ModelSpec& spec,
                               serving::Input& input) {
  std::string storage;
  json::monotonic_resource memory;
  boost::system::error_code error;
  const auto parse = [&]() -> absl::StatusOr<json::value> {
    return json::parse(AsUtf8Json(body, storage), error, &memory, JsonSyntax());
  };
  ASSIGN_OR_RETURN(const json::value document, HeapGuard::Throwing(parse));
  if (error) return InvalidArgument("the request: bad JSON: ", error.message());
  if (!document.is_object()) return InvalidArgument("the request must be an object");
  const json::object& request = document.get_object();
  if (const json::value* signature = request.if_contains("signature_name")) {
    if (!signature->is_string()) return InvalidArgument("'signature_name' must be a string");
    spec.set_signature_name(std::string_view(signature->get_string()));
  }
  serving::ExampleListWithContext& list = *input.mutable_example_list_with_context();
  if (const json::value* context = request.if_contains("context"))
    RETURN_IF_ERROR(WithContext(DecodeExample(*context, *list.mutable_context()), "'context'"));
  const json::value* examples = request.if_contains("examples");
  if (examples == nullptr || !examples->is_array())
    return InvalidArgument("the request must have a list 'examples'");
  for (const json::value& example : examples->get_array()) {
    RETURN_IF_ERROR(HeapGuard::Check());
    const int number = list.examples_size();
    RETURN_IF_ERROR(WithContext(DecodeExample(example, *list.add_examples()), "example ", number));
  }
  return absl::OkStatus();
}

}  // namespace partita
