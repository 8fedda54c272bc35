// partitad: the daemon.

#include <malloc.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/flags/usage_config.h"
#include "absl/time/time.h"
#include "kernels/tensor/heap_guard.h"
#include "server/cluster/cluster.h"
#include "server/cluster/move.h"
#include "server/device/machine.h"
#include "server/rpc/flags.h"
#include "server/rpc/guard/guard_flags.h"
#include "server/rpc/listener.h"
#include "server/rpc/log.h"
#include "server/rpc/peers/peer_entrance.h"
#include "server/rpc/peers/rest_relay.h"
#include "server/rpc/runtime_flags.h"
#include "server/rpc/server.h"
#include "server/rpc/services.h"
#include "server/rpc/serving_flags.h"
#include "server/rpc/watch/watched.h"
#include "server/state/sqlite_storage.h"

#ifdef PARTITA_HAS_MIMALLOC
#include "mimalloc.h"
#endif

ABSL_FLAG(std::string, listen, "",
          "HOST:PORT of every gRPC service. Port 0 picks a free one. Default: 127.0.0.1:8500.");
ABSL_FLAG(std::string, log_format, "text", "text, or json for one object on each line.");
ABSL_FLAG(absl::Duration, shutdown_grace, absl::Seconds(5),
          "How long calls may go on after SIGTERM or SIGINT.");

namespace partita {
namespace {

// The address of all the services. Empty if the daemon only stands in for TensorFlow Serving.
std::string FullAddress(const ServingSetup& serving) {
  const std::string chosen = absl::GetFlag(FLAGS_listen);
  return chosen.empty() && serving.grpc.addresses.empty() ? "127.0.0.1:8500" : chosen;
}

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

// All that the flags say.
struct Setup {
  ServingSetup serving;
  Runtime::Options runtime;
  GuardSetup guard;
  std::optional<ReplicaSetup> replica;
  // That of all the services, and its host. Both may be empty.
  std::string address;
  std::string host;
  int cores = 0;
};

absl::Status CheckExposure(const Setup& setup) {
  if (setup.address.empty() || Listener::IsLoopback(setup.host)) return absl::OkStatus();
  if (!setup.guard.has_policy) {
    return FailedPrecondition(
        "cannot listen on ", setup.address,
        ": that is not loopback, and whoever reaches it could run graphs and change state. Give "
        "--tokens_file, or --tls_client_ca for mutual TLS. Stock TensorFlow clients cannot send "
        "credentials; for them, on a network that you trust, give --allow_unauthenticated");
  }
  if (!setup.guard.tokens_file.empty() && setup.guard.tls == nullptr)
    LogWarning("without --tls_cert, tokens cross the network in the clear");
  return absl::OkStatus();
}

absl::StatusOr<Setup> ReadFlags(std::string_view program) {
  Setup setup;
  ASSIGN_OR_RETURN(setup.serving,
                   ReadServingFlags(program.ends_with("tensorflow_model_server"),
                                    [](std::string_view text) { LogWarning(text); }));
  setup.address = FullAddress(setup.serving);
  if (!setup.address.empty()) {
    ASSIGN_OR_RETURN(const HostPort address, AddressInFlag(FLAGS_listen, setup.address));
    setup.host = address.host;
  }
  ASSIGN_OR_RETURN(setup.replica, ReadReplicaFlags(setup.address.empty() ? "0.0.0.0" : setup.host));
  setup.cores = setup.serving.cores > 0 ? setup.serving.cores : ReadMachineLimits().cpus;
  // TensorFlow Serving writes nothing, and several of it may share a home.
  ASSIGN_OR_RETURN(
      setup.runtime,
      ReadRuntimeFlags(/*has_default_data_dir=*/!setup.address.empty() && !setup.replica));
  if (setup.replica) setup.runtime.replica = setup.replica->settings;
  if (setup.runtime.devices.threads == 0) setup.runtime.devices.threads = setup.serving.threads;
  ASSIGN_OR_RETURN(setup.guard, ReadGuardFlags(setup.runtime.devices.memory_bytes, setup.cores));
  setup.runtime.max_nodes = setup.guard.max_nodes;
  setup.guard.sessions.tidy = ReturnFreedMemory;
  setup.runtime.is_waiting = Admission::NoteWaiting;
  // Or --ssl_config_file would open a way around --tls_client_ca.
  if (setup.guard.tls != nullptr && setup.serving.grpc.tls != nullptr)
    return InvalidArgument("give either --tls_cert or --ssl_config_file");
  RETURN_IF_ERROR(CheckExposure(setup));
  return setup;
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
  const int threads = 4 * std::max(Admission::kMaxThreads, setup.guard.intake.admission.running);
  return std::make_shared<EventLoop>(std::move(poller), CallQueue(setup.cores, threads),
                                     ReturnFreedMemory);
}

HttpEntrance MakeHttpEntrance(const Setup& setup, const Watched& daemon) {
  const std::string host = setup.serving.grpc.addresses.empty() ? setup.host : "0.0.0.0";
  HttpEntrance entrance = setup.serving.rest;
  entrance.address = absl::StrCat(host, ":", setup.serving.rest_port);
  entrance.tls = setup.guard.tls;
  entrance.handle = MakeRestApi(daemon.serving);
  if (daemon.forwarder != nullptr)
    entrance.handle = WithForwarding(std::move(entrance.handle), *daemon.forwarder);
  AddPages(daemon,
           {.metrics_path = setup.serving.metrics_path,
            .is_protected = setup.guard.has_policy || Listener::IsLoopback(host)},
           entrance);
  return entrance;
}

absl::StatusOr<std::unique_ptr<RpcServer>> Listen(const Setup& setup, const Watched& daemon,
                                                  Intake& intake, std::vector<Service> others) {
  RpcServer::Options options{.forwarder = daemon.forwarder};
  GrpcEntrance serving = setup.serving.grpc;
  serving.services = MakeServingServices(daemon.serving);
  if (serving.tls == nullptr) serving.tls = setup.guard.tls;
  if (!setup.address.empty()) {
    others.insert(others.end(), serving.services.begin(), serving.services.end());
    options.grpc.push_back(
        {.addresses = {setup.address}, .services = std::move(others), .tls = setup.guard.tls});
  }
  if (!serving.addresses.empty()) options.grpc.push_back(serving);
  if (setup.serving.rest_port > 0) options.http = MakeHttpEntrance(setup, daemon);
  if (setup.replica) {
    RETURN_IF_ERROR(AddPeerEntrance(*setup.replica, *daemon.runtime.cluster(),
                                    MakeRestApi(daemon.serving), options));
  }
  ASSIGN_OR_RETURN(std::unique_ptr<RpcServer> server, RpcServer::Start(intake, options));
  if (options.http) LogNews("serving REST on " + options.http->address);
  for (const std::string& each : serving.addresses) LogNews("serving models on " + each);
  if (!setup.address.empty())
    LogNews(absl::StrCat("listening on ", setup.host, ":", server->port()));
  return server;
}

void ReloadCredentials(const Runtime& runtime, Gate& gate, Tls* tls) {
  const auto report = [](std::string_view what, const absl::Status& status) {
    if (status.ok()) return LogNews(absl::StrCat("read ", what, " again"));
    LogWarning(absl::StrCat(what, " stay as they were: ", status.message()));
  };
  if (gate.has_tokens()) report("the tokens", gate.Load(runtime));
  if (tls != nullptr) report("the TLS keys", LoadTlsFiles(*tls));
}

absl::Status Stop(Runtime& runtime, RpcServer& server) {
  LogNews("stopping");
  server.ReportStopping();
  Cluster* cluster = runtime.cluster();
  if (cluster != nullptr) cluster->HandOver();
  server.Stop(
      absl::ToChronoMilliseconds(std::min(absl::GetFlag(FLAGS_shutdown_grace), absl::Hours(24))));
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

  ASSIGN_OR_RETURN(const Setup setup, ReadFlags(program));
  if (setup.replica && !setup.replica->move_from.empty()) {
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    return Move(*setup.replica);
  }
  // Each of malloc's arenas keeps what the largest burst of requests has needed.
  mallopt(M_ARENA_MAX, setup.cores);
  HeapGuard::Start(setup.guard.resident_bytes, ReturnFreedMemory);
  ASSIGN_OR_RETURN(const std::unique_ptr<Runtime> runtime, Runtime::Create(setup.runtime));
  Gate gate(setup.guard.tokens_file);
  RETURN_IF_ERROR(WithContext(gate.Load(*runtime), "--tokens_file"));
  LogDevices(*runtime);
  FunctionRegistry functions(*runtime);
  SessionManager sessions(*runtime, setup.guard.sessions);
  EagerContexts contexts(setup.guard.sessions);
  ASSIGN_OR_RETURN(const std::unique_ptr<ModelManager> models,
                   LoadModels(*runtime, setup.serving.models));
  const ServingApi api(*models, /*has_metrics=*/setup.serving.rest_port > 0);
  ASSIGN_OR_RETURN(std::shared_ptr<EventLoop> loop, StartLoop(setup));
  Intake intake(std::move(loop), gate, setup.guard.intake);
  std::vector<Service> services = MakeEagerServices(*runtime, contexts);
  services.push_back(MakeNativeService(*runtime, functions, *models));
  services.push_back(MakeMasterService(*runtime, sessions));
  services.push_back(MakeFunctionRpcService(*runtime, functions));
  const std::unique_ptr<Forwarder> forwarder =
      setup.replica ? std::make_unique<Forwarder>(*runtime->cluster(), intake) : nullptr;
  const Watched daemon{PARTITA_VERSION, *runtime, functions, sessions,
                       contexts,        api,      intake,    forwarder.get()};
  ASSIGN_OR_RETURN(const std::unique_ptr<RpcServer> server,
                   Listen(setup, daemon, intake, std::move(services)));

  for (int signal = 0; sigwait(&signals, &signal) == 0 && signal == SIGHUP;)
    ReloadCredentials(*runtime, gate, setup.guard.tls.get());
  return Stop(*runtime, *server);
}

absl::Status Main(const std::vector<char*>& arguments) {
  const std::string format = absl::GetFlag(FLAGS_log_format);
  StartLogging(format == "json" ? LogFormat::kJson : LogFormat::kText);
  if (format != "json" && format != "text")
    return InvalidArgument("--log_format is '", format, "', but must be text or json");
  if (arguments.size() > 1)
    return InvalidArgument("'", arguments[1], "' is not a flag; see --help");
  return Serve(arguments[0]);
}

}  // namespace
}  // namespace partita

int main(int argc, char** argv) {
  absl::FlagsUsageConfig usage;
  usage.contains_help_flags = [](std::string_view file) {
    return file.ends_with("rpc/main.cc") || file.ends_with("_flags.cc");
  };
  usage.version_string = [] { return "partitad " PARTITA_VERSION "\n"; };
  absl::SetFlagsUsageConfig(usage);
  absl::SetProgramUsageMessage("runs TensorFlow functions for gRPC clients.");
  const absl::Status status = partita::Main(absl::ParseCommandLine(argc, argv));
  if (!status.ok()) partita::LogError(status.message());
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
