#include "server/daemon/daemon.h"

#include <malloc.h>
#include <sys/prctl.h>

#include <csignal>
#include <filesystem>
#include <string>
#include <thread>

#include "absl/flags/flag.h"
#include "absl/time/time.h"
#include "server/api/services.h"
#include "server/cluster/cluster.h"
#include "server/cluster/move.h"
#include "server/daemon/daemon_flags.h"
#include "server/daemon/log.h"
#include "server/daemon/monitoring/watched.h"
#include "server/net/listener.h"
#include "server/rpc/peers/peer_entrance.h"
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

// mimalloc does this only while it allocates, and under load at times stops altogether.
void ReturnFreedMemory() {
#ifdef PARTITA_HAS_MIMALLOC
  mi_collect(/*force=*/true);
  // gRPC allocates with malloc.
  malloc_trim(0);
#endif
}

void LogDevices(Runtime& runtime) {
  LogNews(absl::StrCat("partitad " PARTITA_VERSION " has ", runtime.devices().pool().num_threads(),
                       " threads and ", runtime.devices().host_allocator().budget() >> 20,
                       " MiB for tensors"));
  for (const Device* device : runtime.devices().default_devices()) {
    if (device->gpu == nullptr) continue;
    LogNews(absl::StrCat(device->full_name, " is ", device->gpu->description(), ", with ",
                         device->gpu->memory().budget() >> 20, " MiB for tensors"));
  }
  const std::string& data_dir = runtime.options().data_dir;
  const bool is_replica = runtime.cluster() != nullptr;
  if (runtime.has_storage())
    LogNews("state is stored in " + (is_replica ? "PostgreSQL" : data_dir));
  if (std::error_code ignored;
      is_replica && !data_dir.empty() &&
      std::filesystem::exists(std::filesystem::path(data_dir) / kDatabaseFileName, ignored))
    LogWarning("the state in " + data_dir + " is not used; --move_from copies it into PostgreSQL");
}

absl::StatusOr<std::unique_ptr<ModelManager>> LoadModels(Runtime& runtime,
                                                         ModelManager::Options options) {
  if (!options.durable_models.empty() && !runtime.has_storage())
    return InvalidArgument("--durable_models needs --data_dir or --store");
  options.serving.loading.inform = [](std::string_view text) { LogNews(text); };
  options.serving.loading.will_wait = Admission::NoteWaiting;
  options.tidy = ReturnFreedMemory;
  return ModelManager::Start(runtime, std::move(options));
}

absl::StatusOr<std::shared_ptr<EventLoop>> StartLoop(const Setup& setup) {
  ASSIGN_OR_RETURN(std::unique_ptr<Poller> poller, Poller::Create());
  // So no one caller can take all the threads.
  const int threads = 4 * std::max(Admission::kMaxThreads, setup.guard.pipeline.admission.running);
  return std::make_shared<EventLoop>(std::move(poller), CallQueue(setup.cores, threads),
                                     ReturnFreedMemory);
}

HttpEntrance MakeHttpEntrance(const Setup& setup, const Watched& daemon) {
  HttpEntrance entrance = setup.serving.rest;
  entrance.address = absl::StrCat(setup.rest_host, ":", setup.serving.rest_port);
  entrance.tls = setup.guard.tls;
  entrance.handle = MakeRestApi(daemon.serving);
  if (daemon.forwarder != nullptr)
    entrance.handle = WithForwarding(std::move(entrance.handle), *daemon.forwarder);
  AddPages(daemon,
           {.metrics_path = setup.serving.metrics_path,
            .is_protected = setup.guard.has_policy || Listener::IsLoopback(setup.rest_host)},
           entrance);
  return entrance;
}

absl::StatusOr<std::unique_ptr<RpcServer>> Listen(const Setup& setup, const Watched& daemon,
                                                  RequestPipeline& pipeline,
                                                  std::vector<Service> others) {
  RpcServer::Options options{.forwarder = daemon.forwarder};
  GrpcEntrance serving = setup.serving.grpc;
  serving.services = MakeServingServices(daemon.serving, setup.is_serving_public);
  if (!setup.address.empty()) {
    std::ranges::move(MakeServingServices(daemon.serving, setup.is_public),
                      std::back_inserter(others));
    options.grpc.emplace_back(setup.grpc).services = std::move(others);
  }
  if (!serving.addresses.empty()) options.grpc.push_back(serving);
  if (setup.serving.rest_port > 0) options.http = MakeHttpEntrance(setup, daemon);
  if (setup.replica) {
    RETURN_IF_ERROR(AddPeerEntrance(*setup.replica, *daemon.runtime.cluster(),
                                    MakeRestApi(daemon.serving), options));
  }
  ASSIGN_OR_RETURN(std::unique_ptr<RpcServer> server, RpcServer::Start(pipeline, options));
  if (options.http) LogNews("serving REST on " + options.http->address);
  for (const std::string& each : serving.addresses) LogNews("serving models on " + each);
  if (!setup.address.empty())
    LogNews(absl::StrCat("listening on ", setup.host, ":", server->port()));
  return server;
}

void ReloadCredentials(const Runtime& runtime, Authenticator& authenticator, Tls* tls) {
  const auto report = [](std::string_view what, const absl::Status& status) {
    if (status.ok()) return LogNews(absl::StrCat("read ", what, " again"));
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
  LogNews("stopping");
  Cluster* cluster = runtime.cluster();
  if (cluster != nullptr) cluster->HandOver();
  std::this_thread::sleep_until(delay_end);
  server.Stop(TimeIn(FLAGS_shutdown_grace));
  // A lone daemon's flush also buries a write that has failed. A replica's would need PostgreSQL.
  const bool must_flush = cluster == nullptr || runtime.journal().OwesChanges();
  const absl::Status stored = must_flush ? runtime.journal().FlushAll() : absl::OkStatus();
  if (cluster != nullptr) cluster->Leave();
  return WithContext(stored, "the latest periodic changes may be lost");
}

absl::Status Move(const ReplicaSetup& setup) {
  ASSIGN_OR_RETURN(const Moved moved, MoveToPostgres(setup.move_from, setup.settings.url));
  LogNews(absl::StrCat("moved ", moved.functions, " functions and ", moved.resources,
                       " resources into PostgreSQL; ", setup.move_from, " is as it was"));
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

  ASSIGN_OR_RETURN(Setup setup, ReadFlags(program));
  setup.guard.sessions.tidy = ReturnFreedMemory;
  if (setup.replica && !setup.replica->move_from.empty()) {
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    return Move(*setup.replica);
  }
  // Each of malloc's arenas keeps what the largest burst of requests has needed.
  mallopt(M_ARENA_MAX, setup.cores);
  HeapGuard::Start(setup.guard.resident_bytes, ReturnFreedMemory);
  ASSIGN_OR_RETURN(const std::unique_ptr<Runtime> runtime, Runtime::Create(setup.runtime));
  Authenticator authenticator(setup.guard.tokens_file);
  RETURN_IF_ERROR(WithContext(authenticator.Load(*runtime), "--tokens_file"));
  LogDevices(*runtime);
  FunctionRegistry functions(*runtime);
  SessionManager sessions(*runtime, setup.guard.sessions);
  EagerContexts contexts(setup.guard.sessions);
  ASSIGN_OR_RETURN(const std::unique_ptr<ModelManager> models,
                   LoadModels(*runtime, setup.serving.models));
  const ServingApi api(*models, /*has_metrics=*/setup.serving.rest_port > 0);
  ASSIGN_OR_RETURN(std::shared_ptr<EventLoop> loop, StartLoop(setup));
  Readiness readiness(*models, /*hides_names=*/authenticator.has_tokens());
  RequestPipeline pipeline(std::move(loop), authenticator, readiness, setup.guard.pipeline);
  std::vector<Service> services = MakeEagerServices(*runtime, contexts);
  services.push_back(MakeNativeService(*runtime, functions, *models, setup.is_public));
  services.push_back(MakeMasterService(*runtime, sessions));
  services.push_back(MakeFunctionRpcService(*runtime, functions));
  const std::unique_ptr<Forwarder> forwarder =
      setup.replica ? std::make_unique<Forwarder>(*runtime->cluster(), pipeline) : nullptr;
  const Watched daemon{PARTITA_VERSION, *runtime, functions, sessions,
                       contexts,        api,      pipeline,  forwarder.get()};
  ASSIGN_OR_RETURN(const std::unique_ptr<RpcServer> server,
                   Listen(setup, daemon, pipeline, std::move(services)));

  for (int signal = 0; sigwait(&signals, &signal) == 0 && signal == SIGHUP;)
    ReloadCredentials(*runtime, authenticator, setup.guard.tls.get());
  return Stop(*runtime, readiness, *server);
}

}  // namespace partita
