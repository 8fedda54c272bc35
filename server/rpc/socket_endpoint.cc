#include "server/rpc/socket_endpoint.h"

#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "kernels/tensor/errors.h"

namespace partita {
namespace {

using grpc_event_engine::experimental::EventEngine;
using grpc_event_engine::experimental::Slice;
using grpc_event_engine::experimental::SliceBuffer;
using Callback = absl::AnyInvocable<void(absl::Status)>;

// Larger blocks are not reused by malloc, and so cost page faults.
constexpr int kMaxSliceBytes = 256 << 10;
// One task moves about this much at most, so that it does not hold up the others.
constexpr size_t kMaxBytesPerTurn = 4 << 20;
constexpr size_t kMaxSlicesPerSend = 256;

absl::Status ConnectionError(int error) {
  return Error(absl::StatusCode::kUnavailable,
               "the connection failed: ", std::generic_category().message(error));
}

// Appends what has arrived, which may be nothing. Slices are made to measure, so a request that
// waits holds no more memory than its size, and an idle connection holds none.
absl::Status Receive(int socket, SliceBuffer& buffer) {
  while (buffer.Length() < kMaxBytesPerTurn) {
    int available = 0;
    ioctl(socket, FIONREAD, &available);
    if (available == 0 && buffer.Length() > 0) break;
    // With none available, the read tells why.
    const int wanted = std::clamp(available, 1, kMaxSliceBytes);
    grpc_slice bytes = grpc_slice_malloc_large(wanted);
    const ssize_t received = recv(socket, GRPC_SLICE_START_PTR(bytes), wanted, 0);
    const int error = errno;
    Slice slice(bytes);
    if (received == 0) return absl::UnavailableError("the connection was closed");
    if (received < 0) return error == EAGAIN ? absl::OkStatus() : ConnectionError(error);
    buffer.AppendIndexed(slice.TakeSubSlice(0, received));
    // More of a large message has probably come meanwhile. After a small one it is rare.
    if (received == available && available < kMaxSliceBytes / 8) break;
  }
  return absl::OkStatus();
}

// Removes from the buffer what the socket takes without blocking.
absl::Status Send(int socket, SliceBuffer& buffer) {
  for (size_t total = 0; buffer.Length() > 0 && total < kMaxBytesPerTurn;) {
    std::array<iovec, kMaxSlicesPerSend> pieces;
    const msghdr message{.msg_iov = pieces.data(),
                         .msg_iovlen = std::min(buffer.Count(), pieces.size())};
    for (size_t i = 0; i < message.msg_iovlen; ++i)
      pieces[i] = {.iov_base = const_cast<uint8_t*>(buffer[i].data()), .iov_len = buffer[i].size()};
    const ssize_t sent = sendmsg(socket, &message, MSG_NOSIGNAL);
    if (sent < 0) return errno == EAGAIN ? absl::OkStatus() : ConnectionError(errno);
    SliceBuffer done;
    buffer.MoveFirstNBytesIntoSliceBuffer(sent, done);
    total += sent;
  }
  return absl::OkStatus();
}

// Waiting tasks share it with the endpoint, so the socket stays open while it is watched.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Descriptor socket, EventLoop& loop) : socket_(std::move(socket)), loop_(loop) {}

  int socket() const { return socket_.get(); }

  // Always waits first: the last read has most likely emptied the socket.
  void Read(SliceBuffer& buffer, Callback done) {
    auto read = [self = shared_from_this(), &buffer, done = std::move(done)]() mutable {
      const absl::Status status = Receive(self->socket(), buffer);
      if (buffer.Length() > 0) {
        done(absl::OkStatus());
      } else if (status.ok()) {
        self->Read(buffer, std::move(done));
      } else {
        done(status);
      }
    };
    loop_.poller().WhenReadable(socket(), std::move(read));
  }

  // True if all was sent at once. Otherwise it calls back, but never from within.
  bool Write(SliceBuffer& buffer, Callback& done) {
    const absl::Status status = Send(socket(), buffer);
    if (!status.ok()) {
      buffer.Clear();
      loop_.Post([status, done = std::move(done)]() mutable { done(status); });
      return false;
    }
    if (buffer.Length() == 0) return true;
    auto resume = [self = shared_from_this(), &buffer, done = std::move(done)]() mutable {
      if (self->Write(buffer, done)) done(absl::OkStatus());
    };
    loop_.poller().WhenWritable(socket(), std::move(resume));
    return false;
  }

 private:
  const Descriptor socket_;
  EventLoop& loop_;
};

EventEngine::ResolvedAddress AddressOf(int socket, decltype(getsockname)* query) {
  // A peer that has left has no address, and gRPC wants one of a family that it knows.
  sockaddr_storage address{.ss_family = AF_INET};
  socklen_t size = sizeof(address);
  query(socket, reinterpret_cast<sockaddr*>(&address), &size);
  return {reinterpret_cast<const sockaddr*>(&address), size};
}

class SocketEndpoint final : public EventEngine::Endpoint {
 public:
  SocketEndpoint(Descriptor socket, EventLoop& loop)
      : peer_(AddressOf(socket.get(), getpeername)),
        local_(AddressOf(socket.get(), getsockname)),
        connection_(std::make_shared<Connection>(std::move(socket), loop)) {}

  // This makes a waiting read or write fail.
  ~SocketEndpoint() override { shutdown(connection_->socket(), SHUT_RDWR); }

  bool Read(Callback done, SliceBuffer* buffer, ReadArgs /*args*/) override {
    buffer->Clear();
    connection_->Read(*buffer, std::move(done));
    return false;
  }

  bool Write(Callback done, SliceBuffer* buffer, WriteArgs /*args*/) override {
    return connection_->Write(*buffer, done);
  }

  const EventEngine::ResolvedAddress& GetPeerAddress() const override { return peer_; }
  const EventEngine::ResolvedAddress& GetLocalAddress() const override { return local_; }
  std::shared_ptr<TelemetryInfo> GetTelemetryInfo() const override { return nullptr; }

 private:
  const EventEngine::ResolvedAddress peer_;
  const EventEngine::ResolvedAddress local_;
  const std::shared_ptr<Connection> connection_;
};

}  // namespace

std::unique_ptr<EventEngine::Endpoint> MakeSocketEndpoint(Descriptor socket, EventLoop& loop) {
  return std::make_unique<SocketEndpoint>(std::move(socket), loop);
}

}  // namespace partita
