#include "server/net/connections.h"

#include <ranges>

#include "tensor/heap_guard.h"

namespace partita {
namespace {

// Closing a connection that holds less would free nothing worth having.
constexpr size_t kLeastEvictedBytes = 1 << 20;

}  // namespace

std::shared_ptr<Socket> Connections::Adopt(Descriptor descriptor, std::string host) {
  auto socket =
      std::make_shared<Socket>(std::move(descriptor), std::move(host), shared_from_this());
  const std::lock_guard lock(mutex_);
  if (sockets_.size() >= limits_.connections) MakeRoomForConnection();
  sockets_.emplace(socket->client()->id(), socket.get());
  return socket;
}

std::shared_ptr<ClientConnection> Connections::Find(uint64_t id) const {
  const std::lock_guard lock(mutex_);
  if (const auto found = sockets_.find(id); found != sockets_.end()) return found->second->client();
  auto gone = std::make_shared<ClientConnection>(id);
  gone->NoteClosed();
  return gone;
}

Connections::Counts Connections::counts() const {
  const std::lock_guard lock(mutex_);
  return {.open = sockets_.size(), .held_bytes = held_, .evicted = evicted_};
}

void Connections::ShutDownAll() {
  const std::lock_guard lock(mutex_);
  for (Socket* socket : std::views::values(sockets_)) socket->ShutDown();
}

void Connections::MakeRoomForConnection() {
  absl::flat_hash_map<std::string_view, int> by_host;
  for (const Socket* socket : std::views::values(sockets_)) ++by_host[socket->host()];
  // Evicts the longest-idle connection of the host that has the most connections.
  const auto claim = [&](const Socket* socket) {
    return std::pair(-by_host[socket->host()], socket->last_read_.load());
  };
  Evict(*std::ranges::min(std::views::values(sockets_), {}, claim), "there are --max_connections");
}

void Connections::Hold(size_t bytes) {
  // The margin lets a request arrive just above the memory limit, so that it is refused with a
  // status.
  const bool fits_in_memory = HeapGuard::Fits(bytes, /*margin=*/HeapGuard::limit() / 20);
  if ((held_ += bytes) <= limits_.bytes && fits_in_memory) return;
  const std::lock_guard lock(mutex_);
  // `held_` includes what evicted connections are about to free, so count again without them.
  size_t total = 0;
  Socket* largest = nullptr;
  for (Socket* socket : std::views::values(sockets_)) {
    total += socket->held_;
    if (largest == nullptr || socket->held_ > largest->held_) largest = socket;
  }
  if (total > limits_.bytes ||
      (!fits_in_memory && largest != nullptr && largest->held_ >= kLeastEvictedBytes))
    Evict(*largest, "requests take too much memory");
}

void Connections::Evict(Socket& socket, std::string_view reason) {
  socket.ShutDown();
  sockets_.erase(socket.client()->id());
  ++evicted_;
  log_.Warn("closed a connection", {{"peer", socket.host()}, {"reason", std::string(reason)}});
}

void Connections::Forget(Socket& socket) {
  const std::lock_guard lock(mutex_);
  sockets_.erase(socket.client()->id());
}

}  // namespace partita
