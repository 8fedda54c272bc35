#include "server/api/serving/serving_api.h"

#include "formats/io/bytes.h"
#include "server/rpc/status_message.h"

namespace partita {
namespace {

VersionChoice ChoiceOf(const serving::ModelSpec& spec) {
  if (spec.has_version()) return {.number = spec.version().value()};
  return spec.has_version_label() ? VersionChoice{.label = spec.version_label()} : VersionChoice();
}

serving::ModelVersionStatus::State EncodeState(VersionState state) {
  using Status = serving::ModelVersionStatus;
  if (state == VersionState::kAvailable) return Status::AVAILABLE;
  if (state == VersionState::kLoading) return Status::LOADING;
  return state == VersionState::kUnloading ? Status::UNLOADING : Status::END;
}

absl::Status NoVersion(std::string_view model, std::optional<int64_t> number) {
  return number ? NotFound("Could not find version ", *number, " of model ", model)
                : NotFound("Could not find any versions of model ", model);
}

}  // namespace

void EncodeStatus(const absl::Status& status, serving::StatusProto& proto) {
  // This leaves room for a long list of what a model lacks.
  constexpr size_t kMaxBytes = 64 << 10;
  proto.set_error_code(static_cast<serving::StatusProto::Code>(status.code()));
  proto.set_error_message(FitMessage(status.message(), kMaxBytes));
}

absl::StatusOr<std::shared_ptr<const ServedModel>> ServingApi::Find(
    const Caller& caller, const serving::ModelSpec& spec) const {
  RETURN_IF_ERROR(caller.Require(Scope::Kind::kModel, spec.name()));
  if (spec.name().empty()) {
    return InvalidArgument(
        spec.ByteSizeLong() == 0 ? "Missing ModelSpec" : "ModelSpec has no name specified.",
        " (the request names no model)");
  }
  std::shared_ptr<const ServedModel> model = models_.Find(spec.name());
  if (model != nullptr) return model;
  return ServableNotFound(spec.name(), ChoiceOf(spec).number,
                          absl::StrCat("there is no model '", spec.name(), "'"));
}

absl::Status ServingApi::Serve(Rpc& rpc, const serving::ModelSpec& spec, InferenceRecord record,
                               Body body) const {
  const auto arrival = rpc.arrival;
  record.wait_for_thread = *rpc.start - arrival;
  record.inference.context = rpc.Context();
  record.inference.batching.may_pause = rpc.allows_continuation;
  const absl::StatusOr<std::shared_ptr<const ServedModel>> model = Find(*rpc.caller, spec);
  if (model.ok()) record.model = spec.name();
  const absl::StatusOr<std::shared_ptr<const Servable>> servable =
      model.ok() ? (*model)->Find(ChoiceOf(spec)) : model.status();
  absl::Status status = servable.ok() ? body(**servable, record) : servable.status();
  const std::optional<Batcher::Slot> slot = record.inference.batching.paused;
  if (!slot) {
    Record(record, servable.ok() ? servable->get() : nullptr, status, arrival);
    return status;
  }
  rpc.continuation = {.when_ready = std::bind_front(&Batcher::Slot::WhenDone, *slot),
                      .finish = [this, arrival, chosen = *servable, body = std::move(body),
                                 record = std::move(record)]() mutable {
                        absl::Status outcome = body(*chosen, record);
                        Record(record, chosen.get(), outcome, arrival);
                        return outcome;
                      }};
  return status;
}

void ServingApi::Record(InferenceRecord& record, const Servable* servable,
                        const absl::Status& status,
                        std::chrono::steady_clock::time_point arrival) const {
  // A forwarded request is recorded by the replica that runs it.
  if (metrics_ == nullptr || record.inference.context.is_redirected()) return;
  const Signature* signature =
      servable != nullptr ? servable->FindSignature(record.signature).value_or(nullptr) : nullptr;
  record.signature = signature != nullptr ? signature->name : "";
  record.code = status.code();
  record.latency = std::chrono::steady_clock::now() - arrival;
  metrics_->Record(record);
}

absl::Status ServingApi::GetStatus(const Caller& caller, const serving::ModelSpec& spec,
                                   serving::GetModelStatusResponse& response) const {
  auto [number, label] = ChoiceOf(spec);
  const absl::StatusOr<std::shared_ptr<const ServedModel>> model = Find(caller, spec);
  if (absl::IsNotFound(model.status())) return NoVersion(spec.name(), number);
  RETURN_IF_ERROR(model.status());
  const ServedModel::Report report = (*model)->Describe();
  if (label) {
    const auto labelled = report.config.labels.find(*label);
    if (labelled == report.config.labels.end()) return (*model)->Find({.label = label}).status();
    number = labelled->second;
  }
  for (const ServedModel::VersionReport& version : report.versions) {
    if (number.value_or(version.number) != version.number) continue;
    serving::ModelVersionStatus& entry = *response.add_model_version_status();
    entry.set_version(version.number);
    entry.set_state(EncodeState(version.state));
    EncodeStatus(version.problem, *entry.mutable_status());
  }
  return response.model_version_status().empty() ? NoVersion(spec.name(), number)
                                                 : absl::OkStatus();
}

absl::StatusOr<ModelMetadata> ServingApi::GetMetadata(const Caller& caller,
                                                      const serving::ModelSpec& spec) const {
  ASSIGN_OR_RETURN(const std::shared_ptr<const ServedModel> model, Find(caller, spec));
  ASSIGN_OR_RETURN(const std::shared_ptr<const Servable> servable, model->Find(ChoiceOf(spec)));
  ModelMetadata metadata;
  DescribeChoice(*servable, "", metadata.chosen);
  metadata.chosen.clear_signature_name();
  for (const auto& [name, bytes] : servable->signature_defs()) {
    if (!(*metadata.signatures.mutable_signature_def())[name].ParseFromString(bytes))
      return DataLoss("signature '", name, "' is damaged");
  }
  for (const auto& [name, signature] : servable->signatures()) {
    if (signature.problem.ok()) continue;
    (*metadata.problems.mutable_fields())[name].set_string_value(
        EscapeInvalidUtf8(signature.problem.message()));
  }
  return metadata;
}

absl::Status ServingApi::GetMetadata(const Caller& caller,
                                     const serving::GetModelMetadataRequest& request,
                                     serving::GetModelMetadataResponse& response) const {
  constexpr char kField[] = "signature_def";
  if (request.metadata_field().empty()) {
    return InvalidArgument(
        "GetModelMetadataRequest must specify at least one metadata_field, which is '", kField,
        "'");
  }
  for (const std::string& field : request.metadata_field()) {
    if (field != kField)
      return InvalidArgument("Metadata field ", field, " is not supported, only '", kField, "'");
  }
  ASSIGN_OR_RETURN(const ModelMetadata metadata, GetMetadata(caller, request.model_spec()));
  *response.mutable_model_spec() = metadata.chosen;
  auto& fields = *response.mutable_metadata();
  if (fields[kField].PackFrom(metadata.signatures) &&
      (metadata.problems.fields().empty() ||
       fields[ModelMetadata::kProblemsField].PackFrom(metadata.problems)))
    return absl::OkStatus();
  return ResourceExhausted("the signatures are too large for a reply");
}

}  // namespace partita
