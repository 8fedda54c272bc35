#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "server/cluster/cluster.h"
#include "server/daemon/monitoring/html.h"
#include "server/daemon/monitoring/pages.h"
#include "server/runtime/containers.h"
#include "server/runtime/variables.h"
#include "tensor/heap_guard.h"

namespace partita {
namespace {

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Partita</title>
<style>
:root { color-scheme: light dark; font: 15px/1.4 system-ui, sans-serif }
body { max-width: 62rem; margin: 0 auto; padding: 1.5rem 1rem }
h1 { margin: 0; font-size: 1.6rem }
h2 { margin: 1.8rem 0 .4rem; font-size: 1.1rem }
p { margin: .3rem 0 }
small, th, section p { color: light-dark(#59626b, #a5adb5); font-weight: normal }
section { overflow-x: auto }
table { width: 100%; border-collapse: collapse }
th, td { padding: .3rem .6rem; border-bottom: 1px solid #8884; text-align: left; vertical-align: top }
td { min-width: 4rem; overflow-wrap: anywhere }
th { white-space: nowrap }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
.alarm { padding: .5rem .8rem; background: #b3261e; color: white }
</style></head><body>
)";

std::string Mebibytes(size_t bytes) { return absl::StrFormat("%.1f MiB", bytes / 1048576.0); }

std::string Milliseconds(std::chrono::nanoseconds time) {
  return absl::StrFormat("%.3f", std::chrono::duration<double, std::milli>(time).count());
}

std::string Summary(const DaemonView& daemon) {
  const Admission::Counts calls = daemon.pipeline.admission().counts();
  return absl::StrCat(
      "<h1>Partita <small>", EscapeHtml(daemon.version), "</small></h1>\n<p>Calls: ",
      // One of them renders this page.
      calls.running - 1, " running, ", calls.queued, " queued, ", calls.shed,
      " shed. Connections: ", daemon.pipeline.connections()->counts().open,
      ". Sessions: ", daemon.sessions.size(), ". Eager contexts: ", daemon.contexts.open.size(),
      ". Resident: ", Mebibytes(HeapGuard::ResidentBytes()), ".</p>\n",
      daemon.runtime.journal().is_failing()
          ? "<p class=alarm>Storage cannot be written, so writes are refused.</p>\n"
          : "");
}

std::string ReplicasOf(Runtime& runtime) {
  const Cluster* cluster = runtime.cluster();
  if (cluster == nullptr) return "";
  HtmlTable table("Replicas", {"Name", "State"}, 2);
  const std::shared_ptr<const Replicas> live = cluster->membership().live();
  for (const Replica& replica : live->all) {
    table.Add(
        {replica.name, absl::StrCat(replica.is_leaving ? "leaving" : "live",
                                    replica.id == cluster->settings().id ? ", this one" : "")});
  }
  return absl::StrCat(runtime.store().shards().has_lease()
                          ? "<p>The variables below are those that this replica has.</p>\n"
                          : "<p class=alarm>This replica has no lease, and serves no state.</p>\n",
                      table.Render());
}

std::string Devices(DeviceManager& devices) {
  HtmlTable table("Devices", {"Name", "What", "In tensors", "Budget"}, 2);
  for (const Device* device : devices.default_devices()) {
    const auto add = [&](const std::string& what, const auto& memory) {
      table.Add({device->full_name, what, Mebibytes(memory.in_use()), Mebibytes(memory.budget())});
    };
    if (device->gpu != nullptr) {
      add(device->gpu->description(), device->gpu->memory());
    } else {
      add(absl::StrCat(device->runner->num_threads(), " threads"), devices.host_allocator());
    }
  }
  return table.Render();
}

std::string TitleOf(const ContainerSummary& container) {
  return absl::StrCat(container.realm == kSessionRealm ? "session:" : "", container.name);
}

std::string Containers(const std::vector<ContainerSummary>& containers) {
  HtmlTable table("Containers", {"Name", "Durability", "Functions", "Variables"}, 2);
  for (const ContainerSummary& container : containers) {
    table.Add({TitleOf(container), std::string(DurabilityName(container.durability)),
               absl::StrCat(container.functions), absl::StrCat(container.resources)});
  }
  return table.Render();
}

std::string Functions(const FunctionRegistry& functions, const Caller& caller) {
  HtmlTable table(
      "Functions",
      {"Container", "Name", "Calls", "Errors", "Mean, ms", "p99 up to, ms", "Longest, ms"}, 2);
  for (const auto& [container, function, usage] : ListFunctionUsage(functions, caller)) {
    const Timings& calls = usage.calls;
    const auto time = [&](std::chrono::nanoseconds value) {
      return calls.count > 0 ? Milliseconds(value) : "";
    };
    table.Add({container, function, absl::StrCat(calls.count), absl::StrCat(usage.failures),
               time(calls.total / std::max<int64_t>(calls.count, 1)), time(calls.Quantile(0.99)),
               time(calls.longest)});
  }
  return table.Render();
}

std::string VariablesOf(Runtime& runtime, const std::vector<ContainerSummary>& containers) {
  HtmlTable table("Variables", {"Container", "Name", "Type", "Size"}, 3);
  for (const ContainerSummary& container : containers) {
    for (const ResourceStore::Listing& listing :
         runtime.store().List(absl::StrCat(container.realm, "/", container.name))) {
      const auto [name, kind, dtype, shape] = Variables::Description::Of(listing);
      const bool is_tensor = dtype != DType::kInvalid;
      table.Add(
          {TitleOf(container), name, is_tensor ? absl::StrCat(dtype, shape) : std::string(kind),
           IsPlain(dtype) && is_tensor ? absl::StrCat(shape.num_elements() * DTypeSize(dtype), " B")
                                       : ""});
    }
  }
  return table.Render();
}

std::string Models(const ModelManager& models, const Caller& caller) {
  HtmlTable table("Models", {"Name", "Version", "State", "Signatures and problems"}, 4);
  for (const ServedModel::Report& model : models.Describe()) {
    if (!caller.Covers(Scope::Kind::kModel, model.config.name)) continue;
    if (model.versions.empty()) table.Add({model.config.name, "", "no version", ""});
    for (const ServedModel::VersionReport& version : model.versions) {
      std::vector<std::string> notes;
      if (version.servable != nullptr) {
        for (const auto& [name, signature] : version.servable->signatures())
          notes.push_back(signature.problem.ok() ? name : name + " (cannot run)");
      }
      if (!version.problem.ok()) notes.emplace_back(version.problem.message());
      table.Add({model.config.name, absl::StrCat(version.number), std::string(version.StateName()),
                 absl::StrJoin(notes, ", ")});
    }
  }
  return table.Render();
}

}  // namespace

std::string RenderStatusPage(const DaemonView& daemon, const Caller& caller) {
  const std::vector<ContainerSummary> containers =
      SummarizeContainers(daemon.runtime, daemon.functions, caller);
  return absl::StrCat(kHead, Summary(daemon), ReplicasOf(daemon.runtime),
                      Devices(daemon.runtime.devices()), Containers(containers),
                      Functions(daemon.functions, caller), VariablesOf(daemon.runtime, containers),
                      Models(daemon.serving.models(), caller), "</body></html>\n");
}

}  // namespace partita
