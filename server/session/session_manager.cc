#include "server/session/session_manager.h"

#include <random>

#include "absl/strings/str_format.h"

namespace partita {
namespace {

// Whoever knows a handle can use the session, so it must not be guessable.
std::string NewHandle() {
  std::random_device entropy;
  return absl::StrFormat("%08x%08x%08x%08x", entropy(), entropy(), entropy(), entropy());
}

absl::Status NoSuchSession(std::string_view handle) {
  return Error(absl::StatusCode::kAborted, "there is no session '", handle,
               "': it was closed or reset, or the daemon has restarted");
}

}  // namespace

absl::StatusOr<SessionManager::Opened> SessionManager::Open(ImportedGraph graph,
                                                            const SessionOptions& options) {
  ASSIGN_OR_RETURN(DeviceSet devices, runtime_.devices().WithCpus(options.cpu_devices));
  Opened opened{.handle = NewHandle()};
  auto session = std::make_shared<Session>(runtime_, opened.handle, std::move(devices), options);
  ASSIGN_OR_RETURN(opened.graph_version, session->Extend(std::move(graph), 0));
  const std::lock_guard lock(mutex_);
  sessions_.emplace(opened.handle, std::move(session));
  return opened;
}

absl::StatusOr<std::shared_ptr<Session>> SessionManager::Find(std::string_view handle) const {
  const std::lock_guard lock(mutex_);
  const auto found = sessions_.find(handle);
  if (found == sessions_.end()) return NoSuchSession(handle);
  return found->second;
}

absl::Status SessionManager::Close(std::string_view handle) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Session> session, Find(handle));
  session->lifetime().Cancel();
  const std::lock_guard lock(mutex_);
  sessions_.erase(std::string(handle));
  return absl::OkStatus();
}

absl::Status SessionManager::Reset(std::vector<std::string> containers,
                                   const CallContext& context) {
  decltype(sessions_) closed;
  {
    const std::lock_guard lock(mutex_);
    closed.swap(sessions_);
  }
  for (const auto& [handle, session] : closed) session->lifetime().Cancel();
  if (containers.empty()) containers.emplace_back();
  const Resolver resolver = Session::SharedResolver(runtime_);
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
