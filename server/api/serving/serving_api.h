#ifndef PARTITA_SERVER_API_SERVING_SERVING_API_H_
#define PARTITA_SERVER_API_SERVING_SERVING_API_H_

#include "google/protobuf/struct.pb.h"
#include "server/api/serving/serving_metrics.h"
#include "server/models/model_manager.h"
#include "server/rpc/method.h"
#include "serving/model_service.pb.h"

namespace partita {

struct ModelMetadata {
  // TensorFlow Serving has no such field, so a reply has it only if there is a problem.
  static constexpr char kProblemsField[] = "signature_problems";

  serving::ModelSpec chosen;
  serving::SignatureDefMap signatures;
  // Maps the name of each signature that cannot run to the cause.
  google::protobuf::Struct problems;
};

// The logic that TensorFlow Serving's gRPC and REST APIs share: it authorizes a request, chooses
// the model's version and records the metrics. Thread-safe.
class ServingApi {
 public:
  // Sets the record's signature and examples, and runs its inference. If the Rpc allows a
  // continuation, the body may run again in that, so it must refer to nothing that ends with the
  // handler.
  using Body = std::function<absl::Status(const Servable&, InferenceRecord&)>;

  // Without metrics, nothing is recorded.
  ServingApi(ModelManager& models, bool has_metrics)
      : models_(models), metrics_(has_metrics ? std::make_unique<ServingMetrics>() : nullptr) {}

  ModelManager& models() const { return models_; }
  const ServingMetrics* metrics() const { return metrics_.get(); }

  // Chooses the version, runs `body` on it, and records the outcome.
  absl::Status Serve(Rpc& rpc, const serving::ModelSpec& spec, InferenceRecord record,
                     Body body) const;

  // Serves a request that has a model_spec and an input of tf.Examples.
  template <typename Request, typename Response>
  absl::Status ServeExamples(Rpc& rpc, const Request& request, InferenceRecord record,
                             Response& response) const {
    return Serve(rpc, request.model_spec(), std::move(record),
                 [this, &request, &response](const Servable& servable, InferenceRecord& own) {
                   own.signature = request.model_spec().signature_name();
                   own.examples = CountExamples(request.input());
                   return Infer(servable, request, models_.inference_options(), own.inference,
                                response);
                 });
  }

  absl::Status GetStatus(const Caller& caller, const serving::ModelSpec& spec,
                         serving::GetModelStatusResponse& response) const;
  absl::StatusOr<ModelMetadata> GetMetadata(const Caller& caller,
                                            const serving::ModelSpec& spec) const;
  absl::Status GetMetadata(const Caller& caller, const serving::GetModelMetadataRequest& request,
                           serving::GetModelMetadataResponse& response) const;

  static int64_t CountExamples(const serving::Input& input) {
    return input.example_list().examples_size() + input.example_list_with_context().examples_size();
  }

 private:
  absl::StatusOr<std::shared_ptr<const ServedModel>> Find(const Caller& caller,
                                                          const serving::ModelSpec& spec) const;
  // `servable` is null if none was found.
  void Record(InferenceRecord& record, const Servable* servable, const absl::Status& status,
              std::chrono::steady_clock::time_point arrival) const;
  ModelManager& models_;
  const std::unique_ptr<ServingMetrics> metrics_;
};

void EncodeStatus(const absl::Status& status, serving::StatusProto& proto);

}  // namespace partita

#endif  // PARTITA_SERVER_API_SERVING_SERVING_API_H_
