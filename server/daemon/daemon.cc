#include "server/daemon/daemon.h"

#include <malloc.h>
#include <sys/prctl.h>

#include <csignal>
#include <filesystem>
#include <string>
#include <thread>

#include "absl/flags/flag.h"
#include "absl/time/time.h"
#include "server/api/eager/eager_services.h"
#include "server/api/native/native_service.h"
#include "server/api/serving/rest_api.h"
#include "server/api/serving/serving_services.h"
#include "server/api/session/master_service.h"
#include "server/cluster/cluster.h"
#include "server/cluster/move.h"
#include "server/daemon/daemon_flags.h"
#include "server/daemon/monitoring/pages.h"
#include "server/log/log.h"
#include "server/net/address.h"
#include "server/rpc/peers/peer_port.h"
#include "server/rpc/peers/rest_relay.h"
#include "server/rpc/server.h"
#include "server/state/storage/sqlite/sqlite_storage.h"
#include "tensor/heap_guard.h"

#ifdef PARTITA_HAS_MIMALLOC
#include "mimalloc.h"
#endif

ABSL_FLAG(absl::Duration, shutdown_grace, absl::Seconds(5),
          "How long calls may go on after SIGTERM or SIGINT, and any --shutdown_delay.");
ABSL_FLAG(absl::Duration, shutdown_delay, absl::ZeroDuration(),
          "How long after SIGTERM or SIGINT the daemon reports that it is not ready, yet serves as "
          "before. It is for load balancers that poll.");

namespace partita {
namespace {

// Huge pages made no benchmark faster, and one live object keeps all of its page resident.
void AvoidHugePages() {
#ifdef PARTITA_HAS_MIMALLOC
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  mi_option_disable(mi_option_allow_thp);
#endif
}

// mimalloc returns memory only while it allocates, and under load at times stops altogether.
void ReturnFreedMemory() {
#ifdef PARTITA_HAS_MIMALLOC
  mi_collect(/*force=*/true);
  // gRPC allocates with malloc.
  malloc_trim(0);
#endif
}

void LogDevices(Runtime& runtime) {
  LogInfo(absl::StrCat("partitad " PARTITA_VERSION " has ", runtime.devices().pool().num_threads(),
                       " threads and ", runtime.devices().host_allocator().budget() >> 20,
                       " MiB for tensors"));
  for (const Device* device : runtime.devices().default_devices()) {
    if (device->gpu == nullptr) continue;
    LogInfo(absl::StrCat(device->full_name, " is ", device->gpu->description(), ", with ",
                         device->gpu->memory().budget() >> 20, " MiB for tensors"));
  }
  const std::string& data_dir = runtime.options().data_dir;
  const bool is_replica = runtime.cluster() != nullptr;
  if (runtime.has_storage())
    LogInfo("state is stored in " + (is_replica ? "PostgreSQL" : data_dir));
  if (std::error_code ignored;
      is_replica && !data_dir.empty() &&
      std::filesystem::exists(std::filesystem::path(data_dir) / kDatabaseFileName, ignored))
    LogWarning("the state in " + data_dir + " is not used; --move_from copies it into PostgreSQL");
}

absl::StatusOr<std::unique_ptr<ModelManager>> LoadModels(Runtime& runtime,
                                                         ModelManager::Options options) {
  if (!options.durable_models.empty() && !runtime.has_storage())
    return InvalidArgument("--durable_models needs --data_dir or --store");
  options.serving.loading.inform = [](std::string_view text) { LogInfo(text); };
  options.serving.loading.will_wait = Admission::NoteWaiting;
  options.tidy = ReturnFreedMemory;
  return ModelManager::Start(runtime, std::move(options));
}

absl::StatusOr<std::shared_ptr<EventLoop>> StartLoop(const DaemonConfig& config) {
  ASSIGN_OR_RETURN(std::unique_ptr<Poller> poller, Poller::Create());
  // This is four times one caller's limit, so that no caller can take all the threads.
  const int threads = 4 * std::max(Admission::kMaxThreads, config.guard.pipeline.admission.running);
  return std::make_shared<EventLoop>(std::move(poller), CallQueue(config.cores, threads),
                                     ReturnFreedMemory);
}

HttpPortOptions MakeHttpPortOptions(const DaemonConfig& config, const DaemonView& daemon) {
  HttpPortOptions port = config.serving.rest;
  port.address = absl::StrCat(config.rest_host, ":", config.serving.rest_port);
  port.tls = config.guard.tls;
  port.handle = MakeRestApi(daemon.serving);
  port.report_failure = RestFailure;
  if (daemon.forwarder != nullptr)
    port.handle = WithForwarding(std::move(port.handle), *daemon.forwarder);
  AddPages(daemon,
           {.metrics_path = config.serving.metrics_path,
            .is_protected = config.guard.has_policy || IsLoopback(config.rest_host)},
           port);
  return port;
}

absl::StatusOr<std::unique_ptr<RpcServer>> Listen(const DaemonConfig& config,
                                                  const DaemonView& daemon,
                                                  RequestPipeline& pipeline,
                                                  std::vector<Service> others) {
  RpcServer::Options options{.forwarder = daemon.forwarder};
  GrpcPortOptions serving = config.serving.grpc;
  serving.services = MakeServingServices(daemon.serving, config.is_serving_public);
  if (!config.address.empty()) {
    std::ranges::move(MakeServingServices(daemon.serving, config.is_public),
                      std::back_inserter(others));
    options.grpc.emplace_back(config.grpc).services = std::move(others);
  }
  if (!serving.addresses.empty()) options.grpc.push_back(serving);
  if (config.serving.rest_port > 0) options.http = MakeHttpPortOptions(config, daemon);
  if (config.replica) {
    RETURN_IF_ERROR(AddPeerPort(config.replica->peer_listen, config.replica->peer_host,
                                *daemon.runtime.cluster(), MakeRestApi(daemon.serving), options));
  }
  ASSIGN_OR_RETURN(std::unique_ptr<RpcServer> server, RpcServer::Start(pipeline, options));
  if (options.http) LogInfo("serving REST on " + options.http->address);
  for (const std::string& each : serving.addresses) LogInfo("serving models on " + each);
  if (!config.address.empty())
    LogInfo(absl::StrCat("listening on ", config.host, ":", server->port()));
  return server;
}

void ReloadCredentials(const Runtime& runtime, Authenticator& authenticator, Tls* tls) {
  const auto report = [](std::string_view what, const absl::Status& status) {
    if (status.ok()) return LogInfo(absl::StrCat("read ", what, " again"));
    LogWarning(absl::StrCat(what, " stay as they were: ", status.message()));
  };
  if (authenticator.has_tokens()) report("the tokens", authenticator.Load(runtime));
  if (tls != nullptr) report("the TLS keys", LoadTlsFiles(*tls));
}

std::chrono::milliseconds TimeIn(const absl::Flag<absl::Duration>& flag) {
  return absl::ToChronoMilliseconds(
      std::clamp(absl::GetFlag(flag), absl::ZeroDuration(), absl::Hours(24)));
}

absl::Status Stop(Runtime& runtime, Readiness& readiness, RpcServer& server) {
  const auto delay_end = std::chrono::steady_clock::now() + TimeIn(FLAGS_shutdown_delay);
  readiness.NoteStopping();
  LogInfo("stopping");
  Cluster* cluster = runtime.cluster();
  if (cluster != nullptr) cluster->HandOver();
  std::this_thread::sleep_until(delay_end);
  server.Stop(TimeIn(FLAGS_shutdown_grace));
  // A lone daemon always flushes, which also overwrites what a failed write may have left. A
  // replica flushes only if it has changes to store, since that needs PostgreSQL.
  const bool must_flush = cluster == nullptr || runtime.journal().OwesChanges();
  const absl::Status stored = must_flush ? runtime.journal().FlushAll() : absl::OkStatus();
  if (cluster != nullptr) cluster->Leave();
  return WithContext(stored, "the latest periodic changes may be lost");
}

absl::Status Move(const ReplicaConfig& config) {
  ASSIGN_OR_RETURN(const Moved moved, MoveToPostgres(config.move_from, config.settings.url));
  LogInfo(absl::StrCat("moved ", moved.functions, " functions and ", moved.resources,
                       " resources into PostgreSQL; ", config.move_from, " is as it was"));
  return absl::OkStatus();
}

}  // namespace

absl::Status Serve(std::string_view program) {
  // Blocked before any thread starts, so that only sigwait below receives them.
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // A write past the limit on a file's size then fails, like one to a full disk or a closed socket.
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
  AvoidHugePages();

  ASSIGN_OR_RETURN(DaemonConfig config, ReadFlags(program));
  config.guard.sessions.tidy = ReturnFreedMemory;
  if (config.replica && !config.replica->move_from.empty()) {
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    return Move(*config.replica);
  }
  // Each of malloc's arenas keeps what the largest burst of requests has needed.
  mallopt(M_ARENA_MAX, config.cores);
  HeapGuard::Start(config.guard.resident_bytes, ReturnFreedMemory);
  ASSIGN_OR_RETURN(const std::unique_ptr<Runtime> runtime, Runtime::Create(config.runtime));
  Authenticator authenticator(config.guard.tokens_file);
  RETURN_IF_ERROR(WithContext(authenticator.Load(*runtime), "--tokens_file"));
  LogDevices(*runtime);
  FunctionRegistry functions(*runtime);
  SessionManager sessions(*runtime, config.guard.sessions);
  EagerContexts contexts(config.guard.sessions);
  ASSIGN_OR_RETURN(const std::unique_ptr<ModelManager> models,
                   LoadModels(*runtime, config.serving.models));
  const ServingApi api(*models, /*has_metrics=*/config.serving.rest_port > 0);
  ASSIGN_OR_RETURN(std::shared_ptr<EventLoop> loop, StartLoop(config));
  Readiness readiness(*models, /*hides_names=*/authenticator.has_tokens());
  RequestPipeline pipeline(std::move(loop), authenticator, readiness, config.guard.pipeline);
  std::vector<Service> services = MakeEagerServices(*runtime, contexts);
  services.push_back(MakeNativeService(*runtime, functions, *models, config.is_public));
  services.push_back(MakeMasterService(*runtime, sessions));
  services.push_back(MakeFunctionRpcService(*runtime, functions));
  const std::unique_ptr<Forwarder> forwarder =
      config.replica ? std::make_unique<Forwarder>(*runtime->cluster(), pipeline) : nullptr;
  const DaemonView daemon{PARTITA_VERSION, *runtime, functions, sessions,
                          contexts,        api,      pipeline,  forwarder.get()};
  ASSIGN_OR_RETURN(const std::unique_ptr<RpcServer> server,
                   Listen(config, daemon, pipeline, std::move(services)));

  for (int signal = 0; sigwait(&signals, &signal) == 0 && signal == SIGHUP;)
    ReloadCredentials(*runtime, authenticator, config.guard.tls.get());
  return Stop(*runtime, readiness, *server);
}

}  // namespace partita
