// The JSON of TensorFlow Serving's requests.

#ifndef PARTITA_SERVER_RPC_JSON_REQUESTS_H_
#define PARTITA_SERVER_RPC_JSON_REQUESTS_H_

#include <map>
#include <optional>
#include <string>

#include "server/models/inference.h"
#include "server/rpc/json/array.h"

namespace partita {

struct JsonPrediction {
  // Gives the name of a signature's one input, if it has one, for messages.
  using SoleInput = std::function<std::string(std::string_view)>;

  static absl::StatusOr<JsonPrediction> Parse(std::string_view body, SoleInput sole_input);

  absl::StatusOr<NamedTensors> TakeInputs(const Signature& chosen, Allocator& allocator);

  std::string signature;
  // Whether it has "instances" rather than "inputs".
  bool is_by_row = false;
  // The one input, if the request does not name it.
  std::optional<JsonArray> unnamed;
  std::map<std::string, JsonArray, std::less<>> named;
};

// For :classify and :regress.
absl::Status ParseJsonExamples(std::string_view body, serving::ModelSpec& spec,
                               serving::Input& input);

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_JSON_REQUESTS_H_
