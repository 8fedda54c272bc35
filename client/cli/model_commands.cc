#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/cli/commands.h"

namespace partita::cli {
namespace {

void Print(const v1::Model& model, Output& output) {
  std::string title =
      absl::StrCat(model.name(), ": ", model.base_path(), model.durable() ? ", durable" : "");
  if (!model.pinned_versions().empty())
    absl::StrAppend(&title, ", pinned to ", absl::StrJoin(model.pinned_versions(), ","));
  output.Line(title);
  if (model.versions().empty()) output.Line("  no version");
  for (const v1::Model::Version& version : model.versions()) {
    std::string line = absl::StrCat("  ", version.number(), ": ", version.state());
    if (!version.problem().empty()) absl::StrAppend(&line, ": ", version.problem());
    if (!version.labels().empty())
      absl::StrAppend(&line, "; labels ", absl::StrJoin(version.labels(), ", "));
    if (!version.signatures().empty())
      absl::StrAppend(&line, "; signatures ", absl::StrJoin(version.signatures(), ", "));
    output.Line(line);
    for (const std::string& signature : version.signatures()) {
      const auto problem = version.signature_problems().find(signature);
      if (problem != version.signature_problems().end())
        output.Line(absl::StrCat("    ", signature, " cannot run: ", problem->second));
    }
  }
}

}  // namespace

absl::Status AddModel(const CommandContext& context, const NewModel& model) {
  v1::AddModelRequest request;
  request.set_name(model.name);
  request.set_base_path(model.base_path);
  request.mutable_versions()->Assign(model.versions.begin(), model.versions.end());
  request.set_durable(model.is_durable);
  ASSIGN_OR_RETURN(const auto response,
                   context.CallAndReport<v1::AddModelResponse>("AddModel", request));
  Print(response.model(), context.output);
  return absl::OkStatus();
}

absl::Status SetModelVersions(const CommandContext& context, const std::string& name,
                              const std::vector<int64_t>& versions,
                              const std::vector<std::string>& labels) {
  v1::SetModelVersionsRequest request;
  request.set_name(name);
  request.mutable_versions()->Assign(versions.begin(), versions.end());
  for (const std::string& text : labels) {
    const std::pair<std::string, std::string> label = absl::StrSplit(text, absl::MaxSplits('=', 1));
    if (label.first.empty() ||
        !absl::SimpleAtoi(label.second, &(*request.mutable_labels())[label.first]))
      return InvalidArgument("--label is '", text, "', but must be NAME=VERSION");
  }
  ASSIGN_OR_RETURN(const auto response, context.CallAndReport<v1::SetModelVersionsResponse>(
                                            "SetModelVersions", request));
  Print(response.model(), context.output);
  return absl::OkStatus();
}

absl::Status RemoveModel(const CommandContext& context, const std::string& name, bool forget) {
  v1::RemoveModelRequest request;
  request.set_name(name);
  request.set_forget(forget);
  return context.Call<v1::RemoveModelResponse>("RemoveModel", request).status();
}

absl::Status ListModels(const CommandContext& context) {
  ASSIGN_OR_RETURN(const auto response, context.CallAndReport<v1::ListModelsResponse>(
                                            "ListModels", v1::ListModelsRequest()));
  for (const v1::Model& model : response.models()) Print(model, context.output);
  return absl::OkStatus();
}

}  // namespace partita::cli
