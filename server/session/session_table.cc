#include "server/session/session_table.h"

#include <atomic>
#include <optional>

namespace partita {
namespace {

constexpr std::chrono::years kForEver{100};

}  // namespace

struct SessionTableBase::Entry {
  Clock::time_point Expiry() const {
    return (users > 0 ? Clock::now() : last_use.load()) + timeout;
  }

  const std::string owner;
  const std::string name;
  const std::shared_ptr<void> item;
  Cancellation& lifetime;
  std::chrono::milliseconds timeout = kForEver;
  // These two change without the mutex when a use ends.
  std::atomic<int> users = 0;
  std::atomic<Clock::time_point> last_use = Clock::now();
  absl::flat_hash_set<uint64_t> connections;
  ByTime::iterator expiry_position;
  std::optional<ByTime::iterator> abandoned_position;
};

// This is shared with the connections, which may close under other locks, or after the table is
// gone.
struct SessionTableBase::ClosedConnections {
  std::mutex mutex;
  std::vector<uint64_t> ids;
};

SessionTableBase::SessionTableBase(SessionLimits limits)
    : limits_(std::move(limits)), closed_connections_(std::make_shared<ClosedConnections>()) {}

absl::Status SessionTableBase::AddUntyped(const SessionClient& session_client,
                                          std::string_view name, std::shared_ptr<void> item,
                                          Cancellation& lifetime,
                                          std::chrono::milliseconds timeout) {
  const auto entry = std::make_shared<Entry>(std::string(session_client.owner), std::string(name),
                                             std::move(item), lifetime);
  for (const std::chrono::milliseconds limit : {timeout, limits_.idle_timeout}) {
    if (limit.count() > 0) entry->timeout = std::min(entry->timeout, limit);
  }
  std::shared_ptr<Entry> evicted;
  const std::lock_guard lock(mutex_);
  if (!reaper_.joinable()) reaper_ = std::jthread(std::bind_front(&SessionTableBase::Expire, this));
  if (Lookup(session_client.owner, name) != nullptr)
    return AlreadyExists("'", name, "' is open already");
  if (Owner& owner = owners_[entry->owner]; std::ssize(owner.entries) >= limits_.max_sessions) {
    DetachClosedConnections();
    Entry* idle = LongestIdle(owner.abandoned);
    if (idle == nullptr) {
      return ResourceExhausted(limits_.max_sessions,
                               " are open, which is --max_sessions, and their clients or proxies "
                               "are all still connected; close some");
    }
    evicted = Remove(*idle);
  }
  entry->expiry_position = by_expiry_.emplace(entry->Expiry(), entry.get());
  owners_[entry->owner].entries.emplace(name, entry);
  Attach(*entry, session_client.connection);
  if (entry->expiry_position == by_expiry_.begin()) changed_.notify_all();
  return absl::OkStatus();
}

std::shared_ptr<void> SessionTableBase::FindUntyped(const SessionClient& session_client,
                                                    std::string_view name) {
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<Entry>* found = Lookup(session_client.owner, name);
  if (found == nullptr) return nullptr;
  Attach(**found, session_client.connection);
  ++(*found)->users;
  return {(*found)->item.get(), [entry = *found](void* /*item*/) {
            entry->last_use = Clock::now();
            --entry->users;
          }};
}

bool SessionTableBase::Close(std::string_view owner, std::string_view name) {
  std::shared_ptr<Entry> closed;
  const std::lock_guard lock(mutex_);
  if (const std::shared_ptr<Entry>* found = Lookup(owner, name)) closed = Remove(**found);
  return closed != nullptr;
}

void SessionTableBase::CloseAll(std::string_view owner) {
  std::vector<std::shared_ptr<Entry>> closed;
  const std::lock_guard lock(mutex_);
  const auto found = owners_.find(owner);
  if (found == owners_.end()) return;
  for (const auto& [name, entry] : found->second.entries) closed.push_back(entry);
  for (const std::shared_ptr<Entry>& entry : closed) Remove(*entry);
}

size_t SessionTableBase::size() const {
  const std::lock_guard lock(mutex_);
  return by_expiry_.size();
}

const std::shared_ptr<SessionTableBase::Entry>* SessionTableBase::Lookup(
    std::string_view owner, std::string_view name) const {
  const auto own = owners_.find(owner);
  if (own == owners_.end()) return nullptr;
  const auto found = own->second.entries.find(name);
  return found != own->second.entries.end() ? &found->second : nullptr;
}

void SessionTableBase::Attach(Entry& entry, ClientConnection* connection) {
  const uint64_t id = connection != nullptr ? connection->id() : 0;
  if (entry.connections.contains(id)) return;
  // This runs here as well as at the limit, so that closed connections do not pile up.
  DetachClosedConnections();
  if (const auto position = std::exchange(entry.abandoned_position, std::nullopt))
    owners_[entry.owner].abandoned.erase(*position);
  entry.connections.insert(id);
  const auto [users, is_new] = by_connection_.try_emplace(id);
  users->second.insert(&entry);
  if (!is_new || connection == nullptr) return;
  connection->WhenClosed([closed = closed_connections_, id] {
    const std::lock_guard lock(closed->mutex);
    closed->ids.push_back(id);
  });
}

void SessionTableBase::DetachClosedConnections() {
  std::unique_lock lock(closed_connections_->mutex);
  const std::vector<uint64_t> ids = std::exchange(closed_connections_->ids, {});
  lock.unlock();
  for (const uint64_t id : ids) {
    for (Entry* entry : by_connection_[id]) {
      entry->connections.erase(id);
      if (!entry->connections.empty()) continue;
      entry->abandoned_position = owners_[entry->owner].abandoned.emplace(entry->last_use, entry);
    }
    by_connection_.erase(id);
  }
}

std::shared_ptr<SessionTableBase::Entry> SessionTableBase::Remove(Entry& entry) {
  entry.lifetime.Cancel();
  by_expiry_.erase(entry.expiry_position);
  for (const uint64_t id : entry.connections) by_connection_[id].erase(&entry);
  const auto owner = owners_.find(entry.owner);
  if (entry.abandoned_position) owner->second.abandoned.erase(*entry.abandoned_position);
  std::shared_ptr<Entry> removed = std::move(owner->second.entries.extract(entry.name).mapped());
  if (owner->second.entries.empty()) owners_.erase(owner);
  return removed;
}

SessionTableBase::Entry* SessionTableBase::LongestIdle(ByTime& abandoned) {
  for (auto position = abandoned.begin(); position != abandoned.end();) {
    Entry* entry = position->second;
    if (entry->users > 0) {
      ++position;
    } else if (position->first == entry->last_use.load()) {
      return entry;
    } else {
      entry->abandoned_position = abandoned.emplace(entry->last_use, entry);
      position = abandoned.erase(position);
    }
  }
  return nullptr;
}

void SessionTableBase::Expire(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    std::vector<std::shared_ptr<Entry>> closed;
    const Clock::time_point now = Clock::now();
    while (!by_expiry_.empty() && by_expiry_.begin()->first <= now) {
      Entry& entry = *by_expiry_.begin()->second;
      if (const Clock::time_point expiry = entry.Expiry(); expiry <= now) {
        closed.push_back(Remove(entry));
      } else {
        by_expiry_.erase(std::exchange(entry.expiry_position, by_expiry_.emplace(expiry, &entry)));
      }
    }
    if (closed.empty()) {
      const Clock::time_point next =
          by_expiry_.empty() ? now + kForEver : by_expiry_.begin()->first;
      changed_.wait_until(lock, stop, next,
                          [&] { return !by_expiry_.empty() && by_expiry_.begin()->first < next; });
      continue;
    }
    lock.unlock();
    closed.clear();
    limits_.tidy();
    lock.lock();
  }
}

}  // namespace partita
