// The daemon's Prometheus metrics.

#include <ctime>
#include <limits>

#include "prometheus/metric_family.h"
#include "prometheus/text_serializer.h"
#include "server/api/metric_values.h"
#include "server/cluster/cluster.h"
#include "server/daemon/monitoring/pages.h"
#include "tensor/heap_guard.h"

namespace partita {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricType;
using Labels = std::vector<ClientMetric::Label>;

// Only the most called functions have series of their own, so callers cannot make the output grow
// without end.
constexpr size_t kMaxFunctions = 200;

// The metrics of one scrape. Each component keeps its own counters, which are only copied here, so
// no call pays for a look-up in a registry.
class Snapshot {
 public:
  void Counter(const char* name, const char* help, Labels labels, double value) {
    Add(name, help, MetricType::Counter, std::move(labels)).counter.value = value;
  }

  void Gauge(const char* name, const char* help, Labels labels, double value) {
    Add(name, help, MetricType::Gauge, std::move(labels)).gauge.value = value;
  }

  void Histogram(const char* name, const char* help, Labels labels, const Timings& timings) {
    ClientMetric::Histogram& histogram =
        Add(name, help, MetricType::Histogram, std::move(labels)).histogram;
    histogram.sample_sum = Seconds(timings.total);
    for (int bucket = 0; bucket < Timings::kBuckets; ++bucket) {
      histogram.sample_count += timings.buckets[bucket];
      histogram.bucket.push_back({.cumulative_count = histogram.sample_count,
                                  .upper_bound = Seconds(Timings::BoundOf(bucket))});
    }
    histogram.bucket.back().upper_bound = std::numeric_limits<double>::infinity();
  }

  std::string Serialize() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  ClientMetric& Add(const char* name, const char* help, MetricType type, Labels labels) {
    auto family = std::ranges::find(families_, name, &prometheus::MetricFamily::name);
    if (family == families_.end())
      family = families_.insert(family, {.name = name, .help = help, .type = type});
    return family->metric.emplace_back(ClientMetric{.label = std::move(labels)});
  }

  std::vector<prometheus::MetricFamily> families_;
};

void AddRequests(const RequestPipeline& pipeline, Snapshot& out) {
  for (const auto& [name, guard] : pipeline.guards()) {
    const MethodUsage usage = guard.usage();
    for (size_t code = 0; code < usage.outcomes.size(); ++code) {
      if (usage.outcomes[code] == 0) continue;
      const std::string status = absl::StatusCodeToString(static_cast<absl::StatusCode>(code));
      out.Counter("partita_requests_total", "Requests that were answered.",
                  {{"method", name}, {"status", status}}, usage.outcomes[code]);
    }
    if (usage.latency.count == 0) continue;
    out.Histogram("partita_request_seconds", "From arrival to reply, of requests that started.",
                  {{"method", name}}, usage.latency);
    out.Histogram("partita_queue_seconds", "Their wait for a thread.", {{"method", name}},
                  usage.queue_time);
  }
  const Admission::Counts calls = pipeline.admission().counts();
  out.Gauge("partita_running_calls", "Calls that have been let in.", {}, calls.running);
  out.Gauge("partita_queued_calls", "Calls that wait for their caller's turn.", {}, calls.queued);
  out.Counter("partita_shed_calls_total", "Calls refused for overload.", {}, calls.shed);
  const Connections::Counts connections = pipeline.connections()->counts();
  out.Gauge("partita_connections", "Open connections.", {}, connections.open);
  out.Counter("partita_evicted_connections_total", "Connections closed at a limit.", {},
              connections.evicted);
  out.Gauge("partita_request_bytes", "Memory that requests hold as they came.", {},
            connections.held_bytes);
}

void AddFunctions(const FunctionRegistry& functions, Snapshot& out) {
  std::vector<FunctionUsage> list = ListFunctionUsage(functions, Caller());
  out.Gauge("partita_functions", "Registered functions.", {}, list.size());
  list.resize(std::min(list.size(), kMaxFunctions));
  for (const auto& [container, function, usage] : list) {
    if (usage.calls.count == 0) break;
    const Labels labels = {{"container", LabelOf(container)}, {"function", LabelOf(function)}};
    out.Counter("partita_function_calls_total", "Calls.", labels, usage.calls.count);
    out.Counter("partita_function_errors_total", "Calls that failed.", labels, usage.failures);
    out.Histogram("partita_function_seconds", "Their time, with that of waiting for locks.", labels,
                  usage.calls);
  }
}

void AddDevices(DeviceManager& devices, Snapshot& out) {
  const auto add_memory = [&](const Labels& labels, const auto& memory) {
    out.Gauge("partita_tensor_bytes", "Memory in tensors.", labels, memory.in_use());
    out.Gauge("partita_tensor_limit_bytes", "The budget for tensors.", labels, memory.budget());
  };
  // All CPU devices are one pool and one budget.
  add_memory({{"device", "CPU"}}, devices.host_allocator());
  out.Gauge("partita_cpu_threads", "Threads that one op may use.", {},
            devices.pool().num_threads());
  for (const Device* device : devices.default_devices()) {
    if (device->gpu == nullptr) continue;
    const Labels labels = {{"device", absl::StrCat("GPU:", *device->name.index)}};
    add_memory(labels, device->gpu->memory());
    const gpu::Gpu::Counts& counts = device->gpu->counts();
    out.Counter("partita_gpu_uploaded_bytes_total", "Copied to it.", labels, counts.uploaded_bytes);
    out.Counter("partita_gpu_downloaded_bytes_total", "Copied from it.", labels,
                counts.downloaded_bytes);
    out.Counter("partita_gpu_declined_ops_total", "Its ops that the CPU had to compute.", labels,
                counts.declined_ops);
  }
}

void AddRuntime(Runtime& runtime, Snapshot& out) {
  constexpr char kCompiling[] = "The time of making a plan.";
  out.Histogram("partita_compile_seconds", kCompiling, {{"plan", "generic"}},
                runtime.compile_times().Read());
  out.Histogram("partita_compile_seconds", kCompiling, {{"plan", "specialized"}},
                runtime.specialize_times().Read());
  out.Histogram("partita_commit_seconds", "The time of writing a batch of commits to disk.", {},
                runtime.journal().write_times());
  out.Gauge("partita_storage_failing", "1 while writes are refused.", {},
            runtime.journal().is_failing() ? 1 : 0);
  const Quota::Usage stored = runtime.store().quota().usage();
  out.Gauge("partita_stored_bytes", "Stored state, as the quota counts it.", {}, stored.bytes);
  out.Gauge("partita_stored_limit_bytes", "The quota.", {}, stored.limit);
  out.Counter("partita_quota_refusals_total", "Writes that it has refused.", {}, stored.refusals);
  AddDevices(runtime.devices(), out);
}

void AddReplica(Runtime& runtime, const Forwarder& forwarder, Snapshot& out) {
  Cluster& cluster = *runtime.cluster();
  LocalShards& shards = runtime.store().shards();
  out.Gauge("partita_replicas", "Live replicas, as this one last heard.", {},
            cluster.membership().live()->all.size());
  out.Gauge("partita_has_lease", "0 while it may serve no state.", {}, shards.has_lease() ? 1 : 0);
  out.Gauge("partita_owned_groups", "Groups of containers that it owns.", {},
            shards.OwnedGroups().size());
  const ShardManager::Counts groups = cluster.shard_manager().counts();
  out.Counter("partita_taken_groups_total", "Those that have come to it.", {}, groups.taken);
  out.Counter("partita_handed_over_groups_total", "Those that it has given to another.", {},
              groups.handed_over);
  out.Counter("partita_forwarded_calls_total", "Calls that it has sent to their owner.", {},
              forwarder.forwarded());
}

}  // namespace

std::string ExportMetrics(const DaemonView& daemon) {
  Snapshot out;
  out.Gauge("partita_build_info", "The version.", {{"version", std::string(daemon.version)}}, 1);
  out.Counter("process_cpu_seconds_total", "CPU time.", {},
              static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  out.Gauge("process_resident_memory_bytes", "Resident memory.", {}, HeapGuard::ResidentBytes());
  out.Gauge("partita_resident_limit_bytes", "Beyond it, calls fail.", {}, HeapGuard::limit());
  out.Gauge("partita_sessions", "Open TensorFlow sessions.", {}, daemon.sessions.size());
  out.Gauge("partita_eager_contexts", "Open eager contexts.", {}, daemon.contexts.open.size());
  AddRequests(daemon.pipeline, out);
  AddFunctions(daemon.functions, out);
  AddRuntime(daemon.runtime, out);
  if (daemon.forwarder != nullptr) AddReplica(daemon.runtime, *daemon.forwarder, out);
  return out.Serialize() + daemon.serving.metrics()->Export();
}

}  // namespace partita
