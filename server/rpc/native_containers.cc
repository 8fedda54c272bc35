#include <map>

#include "formats/bytes.h"
#include "server/rpc/native_values.h"
#include "server/rpc/services.h"
#include "server/session/transfer.h"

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

  absl::Status ListContainers(Rpc& /*rpc*/, v1::ListContainersRequest& /*request*/,
                              v1::ListContainersResponse& response) {
    ResourceStore& store = runtime_.store();
    for (const v1::Realm realm : {v1::REALM_NATIVE, v1::REALM_SESSION}) {
      const std::string prefix =
          absl::StrCat(realm == v1::REALM_NATIVE ? kNativeRealm : kSessionRealm, "/");
      std::map<std::string, v1::Container> containers;
      for (const auto& [cell, state] : store.List(prefix, ResourceStore::Match::kByPrefix)) {
        v1::Container& container = containers[cell->container()];
        container.set_resource_count(container.resource_count() + 1);
      }
      for (const std::string& name : store.ConfiguredContainers()) {
        if (name.starts_with(prefix)) containers.try_emplace(name);
      }
      if (realm == v1::REALM_NATIVE) {
        for (const std::string& name : functions_.ContainerNames()) {
          containers[prefix + name].set_function_count(std::ssize(*functions_.Library(name)));
        }
      }
      for (auto& [name, container] : containers) {
        container.set_name(ToUtf8(name.substr(prefix.size())));
        container.set_realm(realm);
        container.set_durability(EncodeDurability(store.DurabilityOf(name)));
        *response.add_containers() = std::move(container);
      }
    }
    return absl::OkStatus();
  }

  absl::Status SetDurability(Rpc& /*rpc*/, v1::SetDurabilityRequest& request,
                             v1::SetDurabilityResponse& /*response*/) {
    ASSIGN_OR_RETURN(const Durability mode, DecodeDurability(request.durability()));
    ASSIGN_OR_RETURN(const Resolver resolver, ResolverOf(request));
    if (request.realm() == v1::REALM_NATIVE)
      return functions_.SetDurability(ContainerOf(request), mode);
    return runtime_.journal().SetDurability(resolver.Container(""), mode,
                                            [](Storage&) { return absl::OkStatus(); });
  }

  absl::Status Export(Rpc& rpc, v1::ExportContainerRequest& request,
                      v1::ExportContainerResponse& response) {
    ASSIGN_OR_RETURN(const Resolver resolver, ResolverOf(request));
    ASSIGN_OR_RETURN(const auto names,
                     ExportContainer(runtime_, resolver, request.prefix(), ContextOf(rpc)));
    for (const std::string& name : names) response.add_names(ToUtf8(name));
    return absl::OkStatus();
  }

  absl::Status Import(Rpc& rpc, v1::ImportContainerRequest& request,
                      v1::ImportContainerResponse& response) {
    ASSIGN_OR_RETURN(const Resolver resolver, ResolverOf(request));
    ASSIGN_OR_RETURN(const auto names, ImportContainer(runtime_, resolver, request.prefix(),
                                                       request.replace(), ContextOf(rpc)));
    for (const std::string& name : names) response.add_names(ToUtf8(name));
    return absl::OkStatus();
  }

  absl::Status Backup(Rpc& rpc, v1::BackupRequest& request, v1::BackupResponse& /*response*/) {
    return BackUp(runtime_, request.folder(), ContextOf(rpc));
  }

 private:
  static CallContext ContextOf(Rpc& rpc) {
    return {.cancellation = &rpc.cancellation, .receipt = &rpc.receipt};
  }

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
      .Add("ListContainers", &ContainerAdapter::ListContainers)
      .Add("SetDurability", &ContainerAdapter::SetDurability)
      .Add("ExportContainer", &ContainerAdapter::Export)
      .Add("ImportContainer", &ContainerAdapter::Import)
      .Add("Backup", &ContainerAdapter::Backup)
      .Build();
}

}  // namespace partita
