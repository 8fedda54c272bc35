// Runs TensorFlow Serving's Predict, Classify, Regress and MultiInference requests on a servable
// that the caller has already chosen.

#ifndef PARTITA_SERVER_MODELS_SERVABLE_INFERENCE_H_
#define PARTITA_SERVER_MODELS_SERVABLE_INFERENCE_H_

#include "server/models/servable/servable.h"
#include "serving/prediction.pb.h"

namespace partita {

namespace serving = tensorflow::serving;

struct InferenceOptions {
  // Whether replies use tensor_content, rather than typed fields such as float_val.
  bool replies_with_tensor_content = false;
  bool checks_method_names = false;
};

// Fills in the ModelSpec of a reply.
void DescribeChoice(const Servable& servable, std::string_view signature, serving::ModelSpec& spec);

// Finds the signature for a REST request, which has no output filter and other errors than gRPC's.
absl::StatusOr<const Signature*> FindPredictSignature(const Servable& servable,
                                                      std::string_view name,
                                                      const InferenceOptions& options);

absl::Status Infer(const Servable& servable, const serving::PredictRequest& request,
                   const InferenceOptions& options, InferenceCall& inference,
                   serving::PredictResponse& response);
absl::Status Infer(const Servable& servable, const serving::ClassificationRequest& request,
                   const InferenceOptions& options, InferenceCall& inference,
                   serving::ClassificationResponse& response);
absl::Status Infer(const Servable& servable, const serving::RegressionRequest& request,
                   const InferenceOptions& options, InferenceCall& inference,
                   serving::RegressionResponse& response);
// Each task is a call of its own.
absl::Status Infer(const Servable& servable, const serving::MultiInferenceRequest& request,
                   const InferenceOptions& options, InferenceCall& inference,
                   serving::MultiInferenceResponse& response);

// Runs the requests of the version's warm-up file, if it has one.
absl::Status WarmUp(const Servable& servable, int iterations, const InferenceOptions& options,
                    const Cancellation& cancellation);

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_SERVABLE_INFERENCE_H_
