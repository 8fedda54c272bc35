// The JSON of TensorFlow Serving's requests.

#ifndef PARTITA_SERVER_API_SERVING_JSON_REQUESTS_H_
#define PARTITA_SERVER_API_SERVING_JSON_REQUESTS_H_

#include <memory>
#include <optional>
#include <string>

#include "server/api/serving/json/cursor.h"
#include "server/models/servable/inference.h"

namespace partita {

// A parsed request, with a cursor at each member that it has. As in TensorFlow Serving, the first
// of a repeated name counts, and unused members need only be valid JSON.
struct JsonRequest {
  static absl::StatusOr<JsonRequest> Parse(std::string_view body);

  std::string signature;
  std::optional<JsonCursor> instances;
  std::optional<JsonCursor> inputs;
  std::optional<JsonCursor> context;
  std::optional<JsonCursor> examples;
  std::unique_ptr<const JsonDocument> document;
};

// Reads the inputs of :predict. An input that has a default may be left out.
absl::StatusOr<NamedTensors> ReadJsonInputs(const JsonRequest& request, const Signature& signature,
                                            Allocator& allocator);

// Reads the examples of :classify or :regress.
absl::Status ReadJsonExamples(const JsonRequest& request, serving::Input& input);

}  // namespace partita

#endif  // PARTITA_SERVER_API_SERVING_JSON_REQUESTS_H_
