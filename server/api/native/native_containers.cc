#include "formats/io/bytes.h"
#include "server/api/native/method_groups.h"
#include "server/api/native/native_values.h"
#include "server/cluster/cluster.h"
#include "server/runtime/containers.h"
#include "server/runtime/transfer.h"
#include "server/session/session.h"

namespace partita {
namespace {

v1::Durability EncodeDurability(Durability mode) {
  if (mode == Durability::kOff) return v1::DURABILITY_OFF;
  return mode == Durability::kSync ? v1::DURABILITY_SYNC : v1::DURABILITY_PERIODIC;
}

absl::StatusOr<Durability> DecodeDurability(v1::Durability encoded) {
  for (const Durability mode : {Durability::kOff, Durability::kPeriodic, Durability::kSync}) {
    if (EncodeDurability(mode) == encoded) return mode;
  }
  return InvalidArgument("the durability must be sync, periodic or off");
}

class ContainerAdapter {
 public:
  ContainerAdapter(Runtime& runtime, FunctionRegistry& functions)
      : runtime_(runtime), functions_(functions) {}

  template <typename Request>
  static absl::Status Authorize(const Caller& caller, const Request& request) {
    if (request.realm() == v1::REALM_NATIVE)
      return caller.Require(Scope::Kind::kContainer, ContainerOf(request));
    return caller.Require(Scope::Kind::kSessionContainer, request.container().empty()
                                                              ? Session::kDefaultContainer
                                                              : request.container());
  }
  static absl::Status Authorize(const Caller& caller, const v1::BackupRequest& /*any*/) {
    return caller.RequireEverything();
  }
  static absl::Status Authorize(const Caller& caller, const v1::SetMaxStalenessRequest& request) {
    return caller.Require(Scope::Kind::kContainer, ContainerOf(request));
  }
  // The list leaves out what the caller may not see.
  static absl::Status Authorize(const Caller& /*caller*/,
                                const v1::ListContainersRequest& /*any*/) {
    return absl::OkStatus();
  }

  absl::Status ListContainers(Rpc& rpc, v1::ListContainersRequest& /*request*/,
                              v1::ListContainersResponse& response) {
    ASSIGN_OR_RETURN(const std::vector<ContainerSummary> summaries,
                     SummarizeAllContainers(runtime_, functions_, *rpc.caller));
    for (const ContainerSummary& summary : summaries) {
      v1::Container& container = *response.add_containers();
      container.set_name(EscapeInvalidUtf8(summary.name));
      container.set_realm(summary.realm == kNativeRealm ? v1::REALM_NATIVE : v1::REALM_SESSION);
      container.set_durability(EncodeDurability(summary.durability));
      container.set_function_count(summary.functions);
      container.set_resource_count(summary.resources);
      container.set_owner(summary.owner);
      container.set_max_staleness_ms(summary.max_staleness.count());
    }
    return absl::OkStatus();
  }

  absl::Status SetDurability(Rpc& rpc, v1::SetDurabilityRequest& request,
                             v1::SetDurabilityResponse& /*response*/) {
    ASSIGN_OR_RETURN(const Durability mode, DecodeDurability(request.durability()));
    ASSIGN_OR_RETURN(const Resolver resolver, ResolverOf(request));
    // Listing the resources loads the container on this replica, or redirects the request to its
    // owner.
    if (runtime_.cluster() != nullptr)
      RETURN_IF_ERROR(ListResources(runtime_, resolver, rpc.Context()).status());
    if (request.realm() == v1::REALM_NATIVE)
      return functions_.SetDurability(ContainerOf(request), mode);
    return runtime_.journal().SetDurability(resolver.Container(""), mode,
                                            [](Storage&) { return absl::OkStatus(); });
  }

  absl::Status SetMaxStaleness(Rpc& /*rpc*/, v1::SetMaxStalenessRequest& request,
                               v1::SetMaxStalenessResponse& /*response*/) {
    using namespace std::chrono_literals;
    const std::chrono::milliseconds bound(request.max_staleness_ms());
    if (bound != 0ms && (bound < 100ms || bound > 24h))
      return InvalidArgument("the staleness must be 0, or from 100 ms to a day, not ",
                             bound.count(), " ms");
    if (runtime_.cluster() == nullptr)
      return FailedPrecondition("only replicas keep copies, and this daemon has no --store");
    return runtime_.cluster()->catalog().SetMaxStaleness(
        functions_.ResolverFor(ContainerOf(request)).Container(""), bound);
  }

  absl::Status Export(Rpc& rpc, v1::ExportContainerRequest& request,
                      v1::ExportContainerResponse& response) {
    ASSIGN_OR_RETURN(const Resolver resolver, ResolverOf(request));
    ASSIGN_OR_RETURN(const auto names,
                     ExportContainer(runtime_, resolver, request.prefix(), rpc.Context()));
    for (const std::string& name : names) response.add_names(EscapeInvalidUtf8(name));
    return absl::OkStatus();
  }

  absl::Status Import(Rpc& rpc, v1::ImportContainerRequest& request,
                      v1::ImportContainerResponse& response) {
    ASSIGN_OR_RETURN(const Resolver resolver, ResolverOf(request));
    ASSIGN_OR_RETURN(const auto names, ImportContainer(runtime_, resolver, request.prefix(),
                                                       request.replace(), rpc.Context()));
    for (const std::string& name : names) response.add_names(EscapeInvalidUtf8(name));
    return absl::OkStatus();
  }

  absl::Status Backup(Rpc& rpc, v1::BackupRequest& request, v1::BackupResponse& /*response*/) {
    return BackUp(runtime_, request.folder(), rpc.Context());
  }

 private:
  template <typename Request>
  absl::StatusOr<Resolver> ResolverOf(const Request& request) {
    if (request.realm() == v1::REALM_NATIVE) return functions_.ResolverFor(ContainerOf(request));
    if (request.realm() == v1::REALM_SESSION)
      return Session::SharedResolver(runtime_, request.container());
    return InvalidArgument(static_cast<int>(request.realm()), " is not the number of a realm");
  }

  Runtime& runtime_;
  FunctionRegistry& functions_;
};

}  // namespace

Service MakeContainerMethods(Runtime& runtime, FunctionRegistry& functions) {
  return ServiceBuilder("partita.v1.Partita",
                        std::make_shared<ContainerAdapter>(runtime, functions))
      .Add("ListContainers", Role::kCall, &ContainerAdapter::ListContainers)
      .AllowWhenOutOfMemory()
      .Add("SetDurability", Role::kAdmin, &ContainerAdapter::SetDurability)
      .Add("SetMaxStaleness", Role::kAdmin, &ContainerAdapter::SetMaxStaleness)
      .Add("ExportContainer", Role::kAdmin, &ContainerAdapter::Export)
      .Add("ImportContainer", Role::kAdmin, &ContainerAdapter::Import)
      .Add("Backup", Role::kAdmin, &ContainerAdapter::Backup)
      .Forwardable()
      .Build();
}

}  // namespace partita
