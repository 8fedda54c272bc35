#include "server/session/session_manager.h"

#include <random>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "server/cluster/cluster.h"

namespace partita {
namespace {

// Whoever knows a handle can use the session, so it must not be guessable. On a replica, it also
// says where the session is.
std::string NewHandle(const Cluster* cluster) {
  std::random_device entropy;
  return absl::StrFormat("%08x%08x%08x%08x%s", entropy(), entropy(), entropy(), entropy(),
                         cluster != nullptr ? absl::StrCat("@", cluster->settings().id) : "");
}

absl::Status NoSuchSession(std::string_view handle, const Cluster* cluster) {
  if (int64_t id = 0; cluster != nullptr &&
                      absl::SimpleAtoi(handle.substr(handle.find('@') + 1), &id) &&
                      id != cluster->settings().id) {
    const std::shared_ptr<const Replicas> live = cluster->membership().live();
    // The code is not ABORTED, since a client would then open one session after another.
    if (const Replica* home = live->Find(id); home != nullptr && !home->is_leaving) {
      return FailedPrecondition("this session is on the replica ", home->name, ". ",
                                kAffinityAdvice);
    }
  }
  return Error(absl::StatusCode::kAborted, "there is no session '", handle,
               "': it was closed or reset, it was idle for too long, it made way for another at "
               "--max_sessions after its connection had closed, or the daemon has restarted");
}

}  // namespace

absl::StatusOr<SessionManager::Opened> SessionManager::Open(ImportedGraph graph,
                                                            const SessionOptions& options,
                                                            ClientConnection* connection) {
  ASSIGN_OR_RETURN(DeviceSet devices, runtime_.devices().WithCpus(options.cpu_devices));
  Opened opened{.handle = NewHandle(runtime_.cluster())};
  auto session = std::make_unique<Session>(runtime_, opened.handle, std::move(devices), options);
  ASSIGN_OR_RETURN(opened.graph_version, session->Extend(std::move(graph), 0));
  RETURN_IF_ERROR(WithContext(sessions_.Add({.owner = options.owner, .connection = connection},
                                            opened.handle, std::move(session)),
                              "sessions"));
  return opened;
}

absl::StatusOr<std::shared_ptr<Session>> SessionManager::Find(std::string_view handle,
                                                              const SessionClient& session_client) {
  if (std::shared_ptr<Session> session = sessions_.Find(session_client, handle)) return session;
  return NoSuchSession(handle, runtime_.cluster());
}

absl::Status SessionManager::Close(std::string_view handle, std::string_view owner) {
  return sessions_.Close(owner, handle) ? absl::OkStatus()
                                        : NoSuchSession(handle, runtime_.cluster());
}

absl::Status SessionManager::Reset(std::vector<std::string> containers, const CallContext& context,
                                   std::string_view owner) {
  if (containers.empty()) containers.emplace_back();
  const Resolver resolver = Session::SharedResolver(runtime_);
  for (const std::string& container : containers) {
    if (context.access_policy != nullptr)
      RETURN_IF_ERROR(context.access_policy->Check(resolver.Container(container)));
  }
  sessions_.CloseAll(owner);
  return Transaction::Run(TransactionFor(runtime_, resolver, context, /*writes=*/true),
                          [&](Transaction& transaction) -> absl::Status {
                            for (const std::string& container : containers) {
                              RETURN_IF_ERROR(transaction.Clear(resolver.Container(container),
                                                                ResourceStore::Match::kExactly));
                            }
                            return absl::OkStatus();
                          });
}

}  // namespace partita
