#include "server/daemon/guard_flags.h"

#include <sys/resource.h>

#include <limits>

#include "absl/time/time.h"
#include "server/daemon/flags.h"
#include "server/device/machine.h"
#include "server/models/servable/model_files.h"

// An empty path is refused rather than taken for none, since a script's unset variable gives one.
ABSL_FLAG(std::string, tokens_file, "none",
          "Lines of NAME ROLE SCOPE TOKEN. Requests on every port then need one of the tokens. "
          "SIGHUP reads it again.");
ABSL_FLAG(std::string, tls_cert, "",
          "The daemon's certificate chain as PEM, for TLS on every port. SIGHUP reads it again.");
ABSL_FLAG(std::string, tls_key, "", "That certificate's key, as PEM.");
ABSL_FLAG(std::string, tls_client_ca, "",
          "Clients need a certificate from one of these authorities, as PEM.");
ABSL_FLAG(bool, allow_unauthenticated, false,
          "Let --listen be an address that other machines reach, although anyone can then run "
          "graphs and change state.");

ABSL_FLAG(int, max_message_mb, 0,
          "MiB that a gRPC request may have. 0: a tenth of the memory, from 64 to 2047.");
ABSL_FLAG(int64_t, call_memory_limit_mb, 0,
          "MiB of tensors that one call may allocate. 0: half of --memory_limit_mb.");
ABSL_FLAG(int64_t, resident_limit_mb, 0,
          "MiB that the whole process may hold, beyond which calls fail. 0: 90% of what the cgroup "
          "allows, or 9/8 of --memory_limit_mb if that is more.");
ABSL_FLAG(int64_t, max_nodes, partita::Runtime::Options().max_nodes,
          "Nodes that a container's functions, or a session, may have.");
ABSL_FLAG(int, max_running_calls, 0,
          "Calls of one caller that run at once. 0: four for each core, and at least 16.");
ABSL_FLAG(int, max_queued_calls, partita::Admission::Limits().queued,
          "Calls of one caller that may wait for those.");
ABSL_FLAG(absl::Duration, max_queue_time, absl::FromChrono(partita::Admission::Limits().wait),
          "How long they may wait.");
ABSL_FLAG(absl::Duration, max_call_time, absl::ZeroDuration(),
          "The deadline of a call that has none or a later one. 0: none.");
ABSL_FLAG(int, max_connections, 10'000, "Open connections, on all ports together.");
ABSL_FLAG(int, max_sessions, partita::SessionLimits().max_sessions,
          "TensorFlow sessions that may be open, and as many eager contexts, for each name in "
          "--tokens_file.");
ABSL_FLAG(absl::Duration, session_idle_timeout,
          absl::FromChrono(partita::SessionLimits().idle_timeout),
          "A session or eager context that is not used for this long is closed. 0: never.");

namespace partita {
namespace {

constexpr int kMaxCount = 1'000'000;

absl::StatusOr<std::chrono::milliseconds> TimeOf(const absl::Flag<absl::Duration>& flag,
                                                 absl::Duration least) {
  constexpr absl::Duration kYear = absl::Hours(365 * 24);
  ASSIGN_OR_RETURN(const absl::Duration time, FlagInRange(flag, least, kYear));
  return absl::ToChronoMilliseconds(absl::Ceil(time, absl::Milliseconds(1)));
}

// Raises the limit on open files, and returns how many of them connections may take. Some must be
// left for the database and for models.
size_t MostConnections() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  if (setrlimit(RLIMIT_NOFILE, &files) != 0) getrlimit(RLIMIT_NOFILE, &files);
  return files.rlim_cur - std::min<size_t>(files.rlim_cur / 2, 1024);
}

absl::Status ReadAccess(GuardConfig& config) {
  const std::string tokens_file = absl::GetFlag(FLAGS_tokens_file);
  if (tokens_file.empty()) return InvalidArgument("--tokens_file names no file");
  const bool has_tokens = tokens_file != "none";
  if (has_tokens) config.tokens_file = tokens_file;
  const bool has_certificate = !absl::GetFlag(FLAGS_tls_cert).empty();
  const bool verifies_clients = !absl::GetFlag(FLAGS_tls_client_ca).empty();
  if (has_certificate == absl::GetFlag(FLAGS_tls_key).empty() ||
      (verifies_clients && !has_certificate))
    return InvalidArgument("TLS needs both --tls_cert and --tls_key");
  config.has_policy = has_tokens || verifies_clients || absl::GetFlag(FLAGS_allow_unauthenticated);
  if (!has_certificate) return absl::OkStatus();
  config.tls = std::make_shared<Tls>();
  return LoadTlsFiles(*config.tls);
}

absl::Status ReadMemory(uint64_t tensor_bytes, GuardConfig& config) {
  const uint64_t memory = ReadMachineLimits().memory_bytes;
  ASSIGN_OR_RETURN(config.resident_bytes, BytesInFlag(FLAGS_resident_limit_mb,
                                                      std::max(memory / 10, tensor_bytes / 8) * 9));
  RequestPipeline::Limits& limits = config.pipeline;
  ASSIGN_OR_RETURN(limits.call_bytes, BytesInFlag(FLAGS_call_memory_limit_mb, tensor_bytes / 2));
  ASSIGN_OR_RETURN(const size_t mebibytes, FlagInRange(FLAGS_max_message_mb, 0, 2047));
  limits.message_bytes =
      (mebibytes > 0 ? mebibytes : std::clamp<size_t>(memory / 10 >> 20, 64, 2047)) << 20;
  // A caller meets its own limit, and gets a status, well before connections are closed.
  limits.admission.bytes = std::max<size_t>(limits.message_bytes, 128 << 20);
  limits.connections.bytes = 3 * limits.admission.bytes;
  return absl::OkStatus();
}

absl::Status ReadCounts(int cores, GuardConfig& config) {
  Admission::Limits& calls = config.pipeline.admission;
  ASSIGN_OR_RETURN(const int running, FlagInRange(FLAGS_max_running_calls, 0, 4096));
  calls.running = running > 0 ? running : std::max(4 * cores, calls.running);
  ASSIGN_OR_RETURN(calls.queued, FlagInRange(FLAGS_max_queued_calls, 0, kMaxCount));
  ASSIGN_OR_RETURN(calls.wait, TimeOf(FLAGS_max_queue_time, absl::Milliseconds(1)));
  ASSIGN_OR_RETURN(config.pipeline.call_time, TimeOf(FLAGS_max_call_time, absl::ZeroDuration()));
  ASSIGN_OR_RETURN(const size_t connections, FlagInRange(FLAGS_max_connections, 1, kMaxCount));
  config.pipeline.connections.connections = std::min(connections, MostConnections());
  ASSIGN_OR_RETURN(config.sessions.max_sessions, FlagInRange(FLAGS_max_sessions, 0, kMaxCount));
  ASSIGN_OR_RETURN(config.sessions.idle_timeout,
                   TimeOf(FLAGS_session_idle_timeout, absl::ZeroDuration()));
  ASSIGN_OR_RETURN(config.max_nodes,
                   FlagInRange<int64_t>(FLAGS_max_nodes, 1, std::numeric_limits<int32_t>::max()));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<GuardConfig> ReadGuardFlags(uint64_t tensor_bytes, int cores) {
  GuardConfig config;
  RETURN_IF_ERROR(ReadAccess(config));
  RETURN_IF_ERROR(ReadMemory(tensor_bytes, config));
  RETURN_IF_ERROR(ReadCounts(cores, config));
  return config;
}

absl::Status LoadTlsFiles(Tls& tls) {
  const auto read = [](const absl::Flag<std::string>& flag) -> absl::StatusOr<std::string> {
    const std::string path = absl::GetFlag(flag);
    if (path.empty()) return "";
    absl::StatusOr<std::string> content = ReadWholeFile(path);
    if (content.ok() && content->empty()) content = InvalidArgument("'", path, "' is empty");
    RETURN_IF_ERROR(WithContext(content.status(), "--", flag.Name()));
    return content;
  };
  TlsKeys keys;
  ASSIGN_OR_RETURN(keys.certificates, read(FLAGS_tls_cert));
  ASSIGN_OR_RETURN(keys.key, read(FLAGS_tls_key));
  ASSIGN_OR_RETURN(keys.client_authorities, read(FLAGS_tls_client_ca));
  return WithContext(tls.SetKeys(keys), "TLS");
}

}  // namespace partita
