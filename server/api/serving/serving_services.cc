#include "server/api/serving/serving_services.h"

#include "server/api/model_requester.h"

namespace partita {
namespace {

class ServingAdapter {
 public:
  ServingAdapter(const ServingApi& api, bool is_public) : api_(api), is_public_(is_public) {}

  // ServingApi checks the model that a request names, for REST too.
  static absl::Status Authorize(const Caller& /*caller*/,
                                const google::protobuf::Message& /*any*/) {
    return absl::OkStatus();
  }
  static absl::Status Authorize(const Caller& caller, const serving::ReloadConfigRequest& /*any*/) {
    return caller.RequireEverything();
  }

  absl::Status Predict(Rpc& rpc, serving::PredictRequest& request,
                       serving::PredictResponse& response) {
    return api_.Serve(
        rpc, request.model_spec(), {.api = "Predict"},
        [this, &request, &response](const Servable& servable, InferenceRecord& record) {
          record.signature = request.model_spec().signature_name();
          return Infer(servable, request, options(), record.inference, response);
        });
  }

  absl::Status Classify(Rpc& rpc, serving::ClassificationRequest& request,
                        serving::ClassificationResponse& response) {
    return api_.ServeExamples(rpc, request, {.api = "Classify"}, response);
  }

  absl::Status Regress(Rpc& rpc, serving::RegressionRequest& request,
                       serving::RegressionResponse& response) {
    return api_.ServeExamples(rpc, request, {.api = "Regress"}, response);
  }

  absl::Status MultiInference(Rpc& rpc, serving::MultiInferenceRequest& request,
                              serving::MultiInferenceResponse& response) {
    if (request.tasks().empty())
      return InvalidArgument("ModelSpec has no name specified. The request has no task");
    const serving::ModelSpec& spec = request.tasks(0).model_spec();
    return api_.Serve(rpc, spec, {.api = "MultiInference"},
                      [&](const Servable& servable, InferenceRecord& record) {
                        record.signature = spec.signature_name();
                        record.examples = ServingApi::CountExamples(request.input());
                        return Infer(servable, request, options(), record.inference, response);
                      });
  }

  absl::Status GetModelMetadata(Rpc& rpc, serving::GetModelMetadataRequest& request,
                                serving::GetModelMetadataResponse& response) {
    return api_.GetMetadata(*rpc.caller, request, response);
  }

  absl::Status GetModelStatus(Rpc& rpc, serving::GetModelStatusRequest& request,
                              serving::GetModelStatusResponse& response) {
    return api_.GetStatus(*rpc.caller, request.model_spec(), response);
  }

  absl::Status ReloadConfig(Rpc& rpc, serving::ReloadConfigRequest& request,
                            serving::ReloadConfigResponse& response) {
    RETURN_IF_ERROR(api_.models().Reload(request.config(), RequesterOf(rpc, is_public_)));
    EncodeStatus(absl::OkStatus(), *response.mutable_status());
    return absl::OkStatus();
  }

 private:
  const InferenceOptions& options() const { return api_.models().inference_options(); }

  const ServingApi& api_;
  const bool is_public_;
};

}  // namespace

std::vector<Service> MakeServingServices(const ServingApi& api, bool is_public) {
  const auto adapter = std::make_shared<ServingAdapter>(api, is_public);
  return {ServiceBuilder("tensorflow.serving.PredictionService", adapter)
              .Add("Predict", Role::kCall, &ServingAdapter::Predict)
              .Add("Classify", Role::kCall, &ServingAdapter::Classify)
              .Add("Regress", Role::kCall, &ServingAdapter::Regress)
              .Add("MultiInference", Role::kCall, &ServingAdapter::MultiInference)
              .Add("GetModelMetadata", Role::kCall, &ServingAdapter::GetModelMetadata)
              .Forwardable()
              .Build(),
          ServiceBuilder("tensorflow.serving.ModelService", adapter)
              .Add("GetModelStatus", Role::kCall, &ServingAdapter::GetModelStatus)
              .AllowWhenOutOfMemory()
              .Add("HandleReloadConfigRequest", Role::kAdmin, &ServingAdapter::ReloadConfig)
              .AllowWhenOutOfMemory()
              .Build()};
}

}  // namespace partita
