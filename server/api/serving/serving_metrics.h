#ifndef PARTITA_SERVER_API_SERVING_SERVING_METRICS_H_
#define PARTITA_SERVER_API_SERVING_SERVING_METRICS_H_

#include <chrono>
#include <memory>
#include <string>

#include "server/models/servable/servable.h"

namespace partita {

// What the metrics record of one inference request. Labels hold only names that the daemon knows,
// so callers cannot create series at will.
struct InferenceRecord {
  // Such as "Predict".
  std::string_view api;
  bool is_rest = false;
  // Empty if there is no such model or signature.
  std::string model;
  std::string signature;
  int64_t examples = 0;
  absl::StatusCode code = absl::StatusCode::kOk;
  // `latency` includes `wait_for_thread`.
  std::chrono::nanoseconds wait_for_thread{0};
  std::chrono::nanoseconds latency{0};
  InferenceCall inference;
};

// TensorFlow Serving's metrics, and ours for each signature. Thread-safe.
class ServingMetrics {
 public:
  ServingMetrics();
  ~ServingMetrics();

  void Record(const InferenceRecord& record);
  // Returns the metrics in Prometheus's text format.
  std::string Export() const;

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_API_SERVING_SERVING_METRICS_H_
