#include "formats/io/bytes.h"
#include "partita/v1/partita.pb.h"
#include "server/api/model_requester.h"
#include "server/api/native/method_groups.h"

namespace partita {
namespace {

void EncodeModel(const ServedModel::Report& report, v1::Model& model) {
  model.set_name(EscapeInvalidUtf8(report.config.name));
  model.set_base_path(EscapeInvalidUtf8(report.config.base_path));
  model.set_durable(report.config.is_durable);
  model.mutable_pinned_versions()->Assign(report.config.versions.begin(),
                                          report.config.versions.end());
  for (const ServedModel::VersionReport& version : report.versions) {
    v1::Model::Version& entry = *model.add_versions();
    entry.set_number(version.number);
    entry.set_state(version.StateName());
    entry.set_problem(EscapeInvalidUtf8(version.problem.message()));
    for (const auto& [label, number] : report.config.labels) {
      if (number == version.number) entry.add_labels(label);
    }
    if (version.servable == nullptr) continue;
    for (const auto& [name, signature] : version.servable->signatures()) {
      entry.add_signatures(name);
      if (!signature.problem.ok())
        (*entry.mutable_signature_problems())[name] =
            EscapeInvalidUtf8(signature.problem.message());
    }
  }
}

class ModelAdapter {
 public:
  ModelAdapter(ModelManager& models, bool is_public) : models_(models), is_public_(is_public) {}

  // AddModel can read any folder of the machine, and the model's ops may use the whole file root.
  static absl::Status Authorize(const Caller& caller, const v1::AddModelRequest& /*any*/) {
    return caller.RequireEverything();
  }
  static absl::Status Authorize(const Caller& caller, const v1::RemoveModelRequest& request) {
    return caller.Require(Scope::Kind::kModel, request.name());
  }
  static absl::Status Authorize(const Caller& caller, const v1::SetModelVersionsRequest& request) {
    return caller.Require(Scope::Kind::kModel, request.name());
  }
  // The list leaves out what the caller may not see.
  static absl::Status Authorize(const Caller& /*caller*/, const v1::ListModelsRequest& /*any*/) {
    return absl::OkStatus();
  }

  absl::Status Add(Rpc& rpc, v1::AddModelRequest& request, v1::AddModelResponse& response) {
    RETURN_IF_ERROR(models_.Add({.name = request.name(),
                                 .base_path = request.base_path(),
                                 .max_versions = std::max<size_t>(request.versions_size(), 1),
                                 .versions = {request.versions().begin(), request.versions().end()},
                                 .is_durable = request.durable()},
                                RequesterOf(rpc, is_public_)));
    Describe(request.name(), *response.mutable_model());
    return absl::OkStatus();
  }

  absl::Status SetVersions(Rpc& rpc, v1::SetModelVersionsRequest& request,
                           v1::SetModelVersionsResponse& response) {
    RETURN_IF_ERROR(models_.SetVersions(
        request.name(), {request.versions().begin(), request.versions().end()},
        {request.labels().begin(), request.labels().end()}, RequesterOf(rpc, is_public_)));
    Describe(request.name(), *response.mutable_model());
    return absl::OkStatus();
  }

  absl::Status Remove(Rpc& rpc, v1::RemoveModelRequest& request,
                      v1::RemoveModelResponse& /*response*/) {
    return models_.Remove(request.name(), request.forget(), rpc.Context().redirect,
                          RequesterOf(rpc, is_public_));
  }

  absl::Status List(Rpc& rpc, v1::ListModelsRequest& /*request*/,
                    v1::ListModelsResponse& response) {
    for (const ServedModel::Report& report : models_.Describe()) {
      if (rpc.caller->Covers(Scope::Kind::kModel, report.config.name))
        EncodeModel(report, *response.add_models());
    }
    return absl::OkStatus();
  }

 private:
  void Describe(std::string_view name, v1::Model& proto) const {
    if (const auto model = models_.Find(name)) EncodeModel(model->Describe(), proto);
  }

  ModelManager& models_;
  const bool is_public_;
};

}  // namespace

Service MakeModelMethods(ModelManager& models, bool is_public) {
  return ServiceBuilder("partita.v1.Partita", std::make_shared<ModelAdapter>(models, is_public))
      .Add("AddModel", Role::kAdmin, &ModelAdapter::Add)
      .Add("SetModelVersions", Role::kAdmin, &ModelAdapter::SetVersions)
      .Add("RemoveModel", Role::kAdmin, &ModelAdapter::Remove)
      .AllowWhenOutOfMemory()
      .Add("ListModels", Role::kCall, &ModelAdapter::List)
      .AllowWhenOutOfMemory()
      .Forwardable()
      .Build();
}

}  // namespace partita
