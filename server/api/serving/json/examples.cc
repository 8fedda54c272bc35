// Reads the tf.Examples of a :classify or :regress request.

#include "formats/io/bytes.h"
#include "server/api/serving/json/requests.h"
#include "tensor/errors.h"
#include "tensor/heap_guard.h"

namespace partita {
namespace {

namespace tf = tensorflow;
using Type = JsonCursor::Type;

// Whether the value is a float, or a list of numbers of which one is. Such a list is one of floats,
// since JavaScript writes 2.0 as 2.
bool HasFloat(JsonCursor json) {
  const auto take_float = [&] { return std::holds_alternative<double>(json.TakeNumber()); };
  if (json.type() != Type::kList) return json.type() == Type::kNumber && take_float();
  for (json.Enter(); json.Next() && json.type() == Type::kNumber;) {
    if (take_float()) return true;
  }
  return false;
}

absl::Status AddValue(JsonCursor& json, const std::string& name, bool has_float,
                      tf::Feature& feature) {
  RETURN_IF_ERROR(HeapGuard::Check());
  const bool is_bytes = json.IsBytes();
  if (!is_bytes && json.type() != Type::kNumber && json.type() != Type::kBool) {
    return InvalidArgument("Feature: ", name,
                           " has element with unexpected JSON type: ", json.TypeName());
  }
  const auto mixed = [&] {
    const char* kind = feature.has_float_list() ? "float" : "int64";
    return InvalidArgument("Unexpected element type in feature: ", name,
                           " expecting type: ", feature.has_bytes_list() ? "bytes" : kind);
  };
  if (feature.kind_case() != tf::Feature::KIND_NOT_SET && is_bytes != feature.has_bytes_list())
    return mixed();
  if (is_bytes) {
    absl::StatusOr<std::string> bytes = json.TakeBytes();
    RETURN_IF_ERROR(WithContext(bytes.status(), "feature '", name, "'"));
    feature.mutable_bytes_list()->add_value(*std::move(bytes));
    return absl::OkStatus();
  }
  const bool is_bool = json.type() == Type::kBool;
  const JsonCursor::Number number = is_bool ? int64_t{json.TakeBool()} : json.TakeNumber();
  if (has_float ? is_bool : std::holds_alternative<double>(number)) return mixed();
  if (has_float) {
    feature.mutable_float_list()->add_value(NumberAs<float>(number));
  } else if (std::holds_alternative<int64_t>(number)) {
    feature.mutable_int64_list()->add_value(std::get<int64_t>(number));
  } else {
    return InvalidArgument("Feature: ", name, " has too large an integer. ",
                           "Only int64_t is supported.");
  }
  return absl::OkStatus();
}

absl::Status ReadExample(JsonCursor& json, tf::JsonExample& example) {
  if (json.type() != Type::kObject)
    return InvalidArgument("Example must be JSON object but got JSON ", json.TypeName());
  auto& features = *example.mutable_features()->mutable_feature();
  for (json.Enter(); json.Next();) {
    RETURN_IF_ERROR(HeapGuard::Check());
    const std::string name = EscapeInvalidUtf8(json.TakeString());
    // If a name is repeated, the last one counts.
    tf::Feature& feature = features[name];
    feature.Clear();
    const bool has_float = HasFloat(json);
    if (json.type() != Type::kList) {
      RETURN_IF_ERROR(AddValue(json, name, has_float, feature));
      continue;
    }
    for (json.Enter(); json.Next();) RETURN_IF_ERROR(AddValue(json, name, has_float, feature));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadJsonExamples(const JsonRequest& request, serving::Input& input) {
  serving::ExampleListWithContext& list = *input.mutable_example_list_with_context();
  if (std::optional<JsonCursor> context = request.context)
    RETURN_IF_ERROR(WithContext(ReadExample(*context, *list.mutable_context()), "'context'"));
  if (!request.examples) return InvalidArgument("key 'examples' is expected and was not found");
  JsonCursor json = *request.examples;
  if (json.type() != Type::kList)
    return InvalidArgument("Expecting 'examples' value to be an list/array");
  for (json.Enter(); json.Next();) {
    RETURN_IF_ERROR(HeapGuard::Check());
    const int number = list.examples_size();
    RETURN_IF_ERROR(WithContext(ReadExample(json, *list.add_examples()), "example ", number));
  }
  return list.examples().empty() ? InvalidArgument("'examples' value is an empty array")
                                 : absl::OkStatus();
}

}  // namespace partita
