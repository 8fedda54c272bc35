#include "server/session/session_manager.h"

#include <atomic>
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
               "': it was closed or reset, it was idle for too long, or the daemon has restarted");
}

}  // namespace

struct SessionManager::Entry {
  Entry(Runtime& runtime, std::string_view handle, DeviceSet devices, SessionOptions options)
      : session(runtime, handle, std::move(devices), std::move(options)) {}

  const std::string& owner() const { return session.options().owner; }
  Clock::time_point IdleSince() const { return users > 0 ? Clock::now() : last_use.load(); }

  Session session;
  std::atomic<int> users = 0;
  std::atomic<Clock::time_point> last_use = Clock::now();
};

SessionManager::SessionManager(Runtime& runtime, SessionLimits limits)
    : runtime_(runtime), limits_(limits) {}

SessionManager::~SessionManager() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
  if (reaper_.joinable()) reaper_.join();
}

absl::StatusOr<SessionManager::Opened> SessionManager::Open(ImportedGraph graph,
                                                            const SessionOptions& options) {
  ASSIGN_OR_RETURN(DeviceSet devices, runtime_.devices().WithCpus(options.cpu_devices));
  Opened opened{.handle = NewHandle()};
  auto entry = std::make_shared<Entry>(runtime_, opened.handle, std::move(devices), options);
  ASSIGN_OR_RETURN(opened.graph_version, entry->session.Extend(std::move(graph), 0));
  const std::lock_guard lock(mutex_);
  const auto is_own = [&](const auto& item) { return item.second->owner() == options.owner; };
  if (std::ranges::count_if(sessions_, is_own) >= limits_.max_sessions) {
    return ResourceExhausted(limits_.max_sessions,
                             " sessions are open, which is --max_sessions; close some");
  }
  if (!reaper_.joinable() && limits_.idle_timeout.count() > 0)
    reaper_ = std::thread([this] { ExpireSessions(); });
  if (sessions_.empty()) changed_.notify_all();
  sessions_.emplace(opened.handle, std::move(entry));
  return opened;
}

absl::StatusOr<std::shared_ptr<Session>> SessionManager::Find(std::string_view handle,
                                                              std::string_view owner) const {
  const std::lock_guard lock(mutex_);
  const auto found = sessions_.find(handle);
  if (found == sessions_.end() || found->second->owner() != owner) return NoSuchSession(handle);
  ++found->second->users;
  return std::shared_ptr<Session>(&found->second->session, [entry = found->second](Session*) {
    entry->last_use = Clock::now();
    --entry->users;
  });
}

size_t SessionManager::size() const {
  const std::lock_guard lock(mutex_);
  return sessions_.size();
}

void SessionManager::CloseIf(absl::FunctionRef<bool(const Entry&)> condition) {
  // They are destroyed after the lock is released.
  std::vector<std::shared_ptr<Entry>> closed;
  const std::lock_guard lock(mutex_);
  std::erase_if(sessions_, [&](const auto& item) {
    if (!condition(*item.second)) return false;
    closed.emplace_back(item.second)->session.lifetime().Cancel();
    return true;
  });
}

void SessionManager::ExpireSessions() {
  std::unique_lock lock(mutex_);
  while (!is_stopping_) {
    if (sessions_.empty()) {
      changed_.wait(lock);
      continue;
    }
    Clock::time_point oldest = Clock::now();
    for (const auto& [handle, entry] : sessions_) oldest = std::min(oldest, entry->IdleSince());
    changed_.wait_until(lock, oldest + limits_.idle_timeout);
    lock.unlock();
    const Clock::time_point cutoff = Clock::now() - limits_.idle_timeout;
    CloseIf([&](const Entry& entry) { return entry.IdleSince() <= cutoff; });
    lock.lock();
  }
}

absl::Status SessionManager::Close(std::string_view handle, std::string_view owner) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Session> session, Find(handle, owner));
  CloseIf([&](const Entry& entry) { return &entry.session == session.get(); });
  return absl::OkStatus();
}

absl::Status SessionManager::Reset(std::vector<std::string> containers, const CallContext& context,
                                   std::string_view owner) {
  if (containers.empty()) containers.emplace_back();
  const Resolver resolver = Session::SharedResolver(runtime_);
  for (const std::string& container : containers) {
    if (context.permit != nullptr)
      RETURN_IF_ERROR(context.permit->Check(resolver.Container(container)));
  }
  CloseIf([&](const Entry& entry) { return entry.owner() == owner; });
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
