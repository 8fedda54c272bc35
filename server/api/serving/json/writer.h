// The JSON of TensorFlow Serving's replies.

#ifndef PARTITA_SERVER_API_SERVING_JSON_WRITER_H_
#define PARTITA_SERVER_API_SERVING_JSON_WRITER_H_

#include <string>

#include "server/models/servable/inference.h"

namespace partita {

// Appends `text`, which must be UTF-8, as a JSON string.
void AppendJsonText(std::string_view text, std::string& out);

// Returns {"predictions": …} with an entry for each row, or else {"outputs": …}. A lone output is
// written without its name.
absl::StatusOr<std::string> PredictionsToJson(const NamedTensors& outputs, bool by_row);

// These return {"results": …}.
std::string ResultsToJson(const serving::ClassificationResult& result);
std::string ResultsToJson(const serving::RegressionResult& result);

}  // namespace partita

#endif  // PARTITA_SERVER_API_SERVING_JSON_WRITER_H_
