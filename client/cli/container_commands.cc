#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/time/time.h"
#include "client/cli/commands.h"
#include "tensor/errors.h"

namespace partita::cli {
namespace {

constexpr std::string_view kModePrefix = "DURABILITY_";

template <typename Request>
Request RequestFor(const CommandContext& context) {
  Request request;
  request.set_container(context.container);
  request.set_realm(context.of_sessions ? v1::REALM_SESSION : v1::REALM_NATIVE);
  return request;
}

}  // namespace

absl::Status ListContainers(const CommandContext& context) {
  ASSIGN_OR_RETURN(const auto response, context.CallAndReport<v1::ListContainersResponse>(
                                            "ListContainers", v1::ListContainersRequest()));
  for (const v1::Container& container : response.containers()) {
    const std::string mode = absl::AsciiStrToLower(v1::Durability_Name(container.durability()));
    context.output.Line(absl::StrCat(
        container.name(), container.realm() == v1::REALM_SESSION ? " (sessions)" : "", ": ",
        mode.substr(std::min(mode.size(), kModePrefix.size())), ", ", container.function_count(),
        " functions, ", container.resource_count(), " resources",
        container.owner().empty() ? "" : ", on ", container.owner(),
        container.max_staleness_ms() > 0
            ? absl::StrCat(", read everywhere up to ", container.max_staleness_ms(), " ms late")
            : ""));
  }
  return absl::OkStatus();
}

absl::Status SetDurability(const CommandContext& context, const std::string& mode) {
  auto request = RequestFor<v1::SetDurabilityRequest>(context);
  v1::Durability durability = v1::DURABILITY_UNSPECIFIED;
  if (!v1::Durability_Parse(absl::StrCat(kModePrefix, absl::AsciiStrToUpper(mode)), &durability)) {
    return InvalidArgument("'", mode, "' is not sync, periodic or off");
  }
  request.set_durability(durability);
  return context.CallAndReport<v1::SetDurabilityResponse>("SetDurability", request).status();
}

absl::Status SetMaxStaleness(const CommandContext& context, const std::string& bound) {
  absl::Duration duration;
  if (!absl::ParseDuration(bound, &duration))
    return InvalidArgument("'", bound, "' is not 0 or a time with a unit, such as 500ms or 2s");
  v1::SetMaxStalenessRequest request;
  request.set_container(context.container);
  request.set_max_staleness_ms(
      absl::ToInt64Milliseconds(absl::Ceil(duration, absl::Milliseconds(1))));
  return context.CallAndReport<v1::SetMaxStalenessResponse>("SetMaxStaleness", request).status();
}

absl::Status Export(const CommandContext& context, const std::string& prefix) {
  auto request = RequestFor<v1::ExportContainerRequest>(context);
  request.set_prefix(prefix);
  ASSIGN_OR_RETURN(const auto response,
                   context.CallAndReport<v1::ExportContainerResponse>("ExportContainer", request));
  for (const std::string& name : response.names())
    context.output.Line(absl::StrCat("exported ", name));
  return absl::OkStatus();
}

absl::Status Import(const CommandContext& context, const std::string& prefix, bool replace) {
  auto request = RequestFor<v1::ImportContainerRequest>(context);
  request.set_prefix(prefix);
  request.set_replace(replace);
  ASSIGN_OR_RETURN(const auto response,
                   context.CallAndReport<v1::ImportContainerResponse>("ImportContainer", request));
  for (const std::string& name : response.names())
    context.output.Line(absl::StrCat("imported ", name));
  return absl::OkStatus();
}

absl::Status BackUp(const CommandContext& context, const std::string& folder) {
  v1::BackupRequest request;
  request.set_folder(folder);
  RETURN_IF_ERROR(context.CallAndReport<v1::BackupResponse>("Backup", request).status());
  context.output.Line(absl::StrCat(
      "backed up to ", folder, "; to restore, start a daemon with that folder as its --data_dir"));
  context.output.json().AddText("folder", folder);
  return absl::OkStatus();
}

}  // namespace partita::cli
