#include "server/daemon/replica_flags.h"

#include <unistd.h>

#include <array>

#include "absl/strings/match.h"
#include "absl/time/time.h"
#include "server/daemon/flags.h"
#include "server/log/log.h"

// An empty value is refused rather than taken for sqlite, since a script's unset variable gives
// one.
ABSL_FLAG(std::string, store, "sqlite",
          "sqlite keeps state in --data_dir. With postgresql://USER@HOST/DATABASE, the daemon is "
          "one of the replicas on that database. Give the password in PGPASSWORD.");
ABSL_FLAG(std::string, move_from, "",
          "Copy this data directory into the database of --store, and exit.");
ABSL_FLAG(absl::Duration, lease_time, absl::FromChrono(partita::ReplicaSettings().lease),
          "How long a replica may be silent before the others take its containers.");
ABSL_FLAG(std::string, peer_listen, "",
          "HOST:PORT for the calls that other replicas forward. Default: the host of --listen, and "
          "a free port.");
ABSL_FLAG(std::string, peer_host, "",
          "The host by which other replicas reach this one. Default: that of --peer_listen or, if "
          "that is every interface, the machine's name.");

namespace partita {
namespace {

std::string PeerHost(const std::string& listening_host) {
  std::string chosen = absl::GetFlag(FLAGS_peer_host);
  if (absl::StrContains(chosen, ':') && !chosen.starts_with('[')) return "[" + chosen + "]";
  if (!chosen.empty()) return chosen;
  if (!IsWildcard(listening_host)) return listening_host;
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace

absl::StatusOr<std::optional<ReplicaConfig>> ReadReplicaFlags(const std::string& host) {
  ReplicaConfig config{.move_from = absl::GetFlag(FLAGS_move_from)};
  config.settings.url = absl::GetFlag(FLAGS_store);
  if (config.settings.url == "sqlite") {
    if (config.move_from.empty()) return std::nullopt;
    return InvalidArgument("--move_from needs --store=postgresql://...");
  }
  RETURN_IF_ERROR(WithContext(postgres::CheckUrl(config.settings.url), "--store is not sqlite"));
  ASSIGN_OR_RETURN(const absl::Duration lease,
                   FlagInRange(FLAGS_lease_time, absl::Seconds(1), absl::Minutes(10)));
  config.settings.lease = absl::ToChronoMilliseconds(lease);
  config.settings.inform = [](std::string_view text) { LogInfo(text); };
  config.settings.warn = [](std::string_view text) { LogWarning(text); };
  const std::string chosen = absl::GetFlag(FLAGS_peer_listen);
  ASSIGN_OR_RETURN(config.peer_listen,
                   AddressInFlag(FLAGS_peer_listen, chosen.empty() ? host + ":0" : chosen));
  config.peer_host = PeerHost(config.peer_listen.host);
  // Check it here, since the other replicas would only fail later, with no mention of this flag.
  RETURN_IF_ERROR(WithContext(
      config.move_from.empty() ? Resolve({.host = config.peer_host}).status() : absl::OkStatus(),
      "other replicas could not reach '", config.peer_host, "'; give --peer_host"));
  return config;
}

}  // namespace partita
