// An EventEngine endpoint, through which gRPC reads and writes our sockets on the event loop. It
// also accounts for the memory of requests and streams, and sends GOAWAY when the server stops.

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <limits>
#include <mutex>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "grpc/event_engine/event_engine.h"
#include "grpc/support/alloc.h"
#include "grpcpp/create_channel_posix.h"
#include "grpcpp/passive_listener.h"
#include "grpcpp/security/credentials.h"
#include "grpcpp/security/server_credentials.h"
#include "server/net/http2_stream_counter.h"
#include "server/rpc/grpc_internal/shim.h"
#include "tensor/errors.h"

namespace partita {
namespace {

using grpc_event_engine::experimental::EventEngine;
using grpc_event_engine::experimental::Slice;
using grpc_event_engine::experimental::SliceBuffer;
using IoCallback = absl::AnyInvocable<void(absl::Status)>;

// Larger blocks are not reused by malloc, and so cost page faults.
constexpr size_t kMaxSliceBytes = 256 << 10;
constexpr size_t kMaxSlicesPerSend = 256;
// What gRPC was measured to spend on an open stream.
constexpr size_t kBytesPerStream = 16 << 10;
// After a GOAWAY, only what was sent before the client saw it can still come.
constexpr std::chrono::milliseconds kQuietAfterGoaway(500);
constexpr uint32_t kAnyStream = std::numeric_limits<int32_t>::max();

// Makes the HTTP/2 frame that tells a client to open no more streams, and that those after
// `last_stream` will not run. gRPC sends its own too late: only once it has begun to cancel the
// calls that arrive.
Slice GoawayFrame(uint32_t last_stream) {
  // A header with the payload's length and the type, then the stream, and zero for no error.
  constexpr int kHeaderBytes = 9;
  std::array<char, kHeaderBytes + 8> frame = {0, 0, 8, 7};
  for (int i = 0; i < 4; ++i)
    frame[kHeaderBytes + i] = static_cast<char>(last_stream >> (24 - 8 * i));
  return Slice::FromCopiedBuffer(frame.data(), frame.size());
}

// Allocates a slice whose bytes count against the socket for as long as gRPC or a call refers to
// them.
Slice NewHeldSlice(const std::shared_ptr<Socket>& socket, size_t size) {
  struct Header {
    std::shared_ptr<Socket> socket;
    size_t bytes;
  };
  const size_t bytes = sizeof(Header) + size;
  auto* header = new (gpr_malloc(bytes)) Header{.socket = socket, .bytes = bytes};
  socket->Hold(bytes);
  return Slice(grpc_slice_new_with_user_data(
      header + 1, size,
      [](void* memory) {
        auto* held = static_cast<Header*>(memory);
        held->socket->Release(held->bytes);
        std::destroy_at(held);
        gpr_free(memory);
      },
      header));
}

// Appends what has arrived, which may be nothing. Slices are sized to fit, so a request that waits
// holds no more memory than its size, and an idle connection holds none.
absl::Status Receive(const std::shared_ptr<Socket>& socket, SliceBuffer& buffer) {
  while (buffer.Length() < Socket::kMaxBytesPerTask) {
    const size_t available = socket->Available();
    if (available == 0 && buffer.Length() > 0) break;
    // With none available, the read tells why.
    const size_t wanted = std::clamp<size_t>(available, 1, kMaxSliceBytes);
    Slice slice = NewHeldSlice(socket, wanted);
    char* bytes = reinterpret_cast<char*>(const_cast<uint8_t*>(slice.data()));
    ASSIGN_OR_RETURN(const size_t received, socket->Receive({bytes, wanted}));
    if (received == 0) break;
    buffer.AppendIndexed(slice.TakeSubSlice(0, received));
    // More of a large message has probably come meanwhile. After a small one it is rare.
    if (received == available && available < Socket::kRecordBytes) break;
  }
  return absl::OkStatus();
}

// Removes from the buffer what the socket takes without blocking.
absl::Status Send(Socket& socket, SliceBuffer& buffer) {
  for (size_t total = 0; buffer.Length() > 0 && total < Socket::kMaxBytesPerTask;) {
    std::array<iovec, kMaxSlicesPerSend> pieces;
    const size_t count = std::min(buffer.Count(), pieces.size());
    for (size_t i = 0; i < count; ++i)
      pieces[i] = {.iov_base = const_cast<uint8_t*>(buffer[i].data()), .iov_len = buffer[i].size()};
    ASSIGN_OR_RETURN(const size_t sent, socket.Send({pieces.data(), count}));
    if (sent == 0) break;
    SliceBuffer done;
    buffer.MoveFirstNBytesIntoSliceBuffer(sent, done);
    total += sent;
  }
  return absl::OkStatus();
}

// The state of an endpoint. Tasks that wait in the poller share it, so the socket stays open while
// it is watched.
class Http2Connection final : public Drain::Member,
                              public std::enable_shared_from_this<Http2Connection> {
 public:
  Http2Connection(std::shared_ptr<Socket> socket, EventLoop& loop, EndpointRole role)
      : socket_(std::move(socket)), role_(role), loop_(loop) {}

  Http2Connection(const Http2Connection&) = delete;
  Http2Connection& operator=(const Http2Connection&) = delete;
  ~Http2Connection() override { socket_->Release(streams_.count() * kBytesPerStream); }

  Socket& socket() const { return *socket_; }

  // Always waits first: the last read has most likely emptied the socket.
  void Read(SliceBuffer& buffer, IoCallback done) {
    auto read = [self = shared_from_this(), &buffer, done = std::move(done)]() mutable {
      const absl::Status status = Receive(self->socket_, buffer);
      if (buffer.Length() > 0) {
        self->CountStreams(&Http2StreamCounter::NoteReceived, buffer);
        if (!self->is_closed_) return done(absl::OkStatus());
        // The client may have been told that these streams will not run.
        buffer.Clear();
        done(absl::UnavailableError("the connection was shut down"));
      } else if (status.ok()) {
        self->Read(buffer, std::move(done));
      } else {
        self->socket_->client()->NoteClosed();
        done(status);
      }
    };
    loop_.poller().WhenReadable(socket_->descriptor(), std::move(read));
  }

  // Returns true if all was sent at once. Otherwise it calls `done` later, never before it returns.
  // gRPC writes whole frames, so one of ours can follow.
  bool Write(SliceBuffer& buffer, IoCallback& done) {
    {
      const std::lock_guard lock(mutex_);
      output_ = Output::kWriting;
    }
    CountStreams(&Http2StreamCounter::NoteSent, buffer);
    if (owes_goaway_.exchange(false) && MaySendGoaway()) buffer.Append(GoawayFrame(kAnyStream));
    return ContinueWrite(buffer, done);
  }

  bool TryFinish(bool /*is_late*/) override {
    const Drain::Clock::time_point now = Drain::Clock::now();
    const std::lock_guard lock(mutex_);
    if (!last_busy_) owes_goaway_ = true;
    if (owes_goaway_ && (!MaySendGoaway() || SendBetweenWrites(GoawayFrame(kAnyStream))))
      owes_goaway_ = false;
    // A short call may have come and gone since the last look.
    const uint32_t newest = streams_.newest();
    if (std::exchange(newest_seen_, newest) != newest || !last_busy_ || socket_->HasUnread() ||
        streams_.count() > 0 || output_ == Output::kWriting || socket_->Unsent() > 0)
      last_busy_ = now;
    return now - *last_busy_ >=
           (role_ == EndpointRole::kServer ? kQuietAfterGoaway : Drain::kQuietTime);
  }

  // Sends the final GOAWAY. A client whose request crosses it knows that the request has not run,
  // and gRPC's clients then retry elsewhere.
  void Close() override {
    const std::lock_guard lock(mutex_);
    // This is set first, so that gRPC gets no stream that the frame leaves out.
    is_closed_ = true;
    owes_goaway_ = false;
    if (MaySendGoaway()) SendBetweenWrites(GoawayFrame(streams_.newest()));
  }

 private:
  // gRPC's first write is its SETTINGS frame, which no other frame may precede.
  enum class Output : uint8_t { kUnused, kWriting, kIdle };

  // gRPC sends its own GOAWAY on a connection that has grown too old, and a later one must not name
  // a higher stream.
  bool MaySendGoaway() const {
    return role_ == EndpointRole::kServer && !streams_.has_sent_goaway();
  }

  // Requires `mutex_`. Returns false if the frame cannot be sent yet.
  bool SendBetweenWrites(Slice frame) {
    if (output_ != Output::kIdle || !socket_->HasRoom()) return false;
    SliceBuffer buffer;
    buffer.Append(std::move(frame));
    if (!Send(*socket_, buffer).ok() || buffer.Length() > 0) socket_->ShutDown();
    return true;
  }

  bool ContinueWrite(SliceBuffer& buffer, IoCallback& done) {
    const absl::Status status = Send(socket(), buffer);
    if (!status.ok()) {
      buffer.Clear();
      loop_.Post([status, done = std::move(done)]() mutable { done(status); });
      return false;
    }
    if (buffer.Length() == 0) {
      output_ = Output::kIdle;
      return true;
    }
    auto resume = [self = shared_from_this(), &buffer, done = std::move(done)]() mutable {
      if (self->ContinueWrite(buffer, done)) done(absl::OkStatus());
    };
    loop_.poller().WhenWritable(socket_->descriptor(), std::move(resume));
    return false;
  }

  void CountStreams(int (Http2StreamCounter::*note)(std::string_view), SliceBuffer& buffer) {
    if (role_ == EndpointRole::kClient) return;
    int change = 0;
    for (size_t i = 0; i < buffer.Count(); ++i)
      change += std::invoke(note, streams_, buffer[i].as_string_view());
    if (change > 0) socket_->Hold(change * kBytesPerStream);
    if (change < 0) socket_->Release(-change * kBytesPerStream);
  }

  const std::shared_ptr<Socket> socket_;
  const EndpointRole role_;
  Http2StreamCounter streams_;
  EventLoop& loop_;
  std::atomic<bool> is_closed_ = false;

  // Keeps a write of gRPC's from starting while a GOAWAY is sent.
  std::mutex mutex_;
  std::atomic<Output> output_ = Output::kUnused;
  std::atomic<bool> owes_goaway_ = false;
  // Unset until the drain begins.
  std::optional<Drain::Clock::time_point> last_busy_;
  uint32_t newest_seen_ = 0;
};

EventEngine::ResolvedAddress AddressOf(int socket, decltype(getsockname)* query) {
  // A peer that has left has no address, and gRPC wants one of a family that it knows.
  sockaddr_storage address{.ss_family = AF_INET};
  socklen_t size = sizeof(address);
  query(socket, reinterpret_cast<sockaddr*>(&address), &size);
  return {reinterpret_cast<const sockaddr*>(&address), size};
}

// The peer's address is all that gRPC tells a call about its connection. The real address does not
// identify one, since ports are reused and Unix sockets have none. So gRPC is given a Unix address
// with the path ID@HOST, which ParseClientAddress reads back.
EventEngine::ResolvedAddress TaggedAddressOf(const Socket& socket) {
  sockaddr_un address{.sun_family = AF_UNIX};
  absl::StrCat(socket.client()->id(), "@", socket.host())
      .copy(address.sun_path, sizeof(address.sun_path) - 1);
  return {reinterpret_cast<const sockaddr*>(&address), sizeof(address)};
}

class SocketEndpoint final : public EventEngine::Endpoint {
 public:
  SocketEndpoint(std::shared_ptr<Socket> socket, EventLoop& loop, EndpointRole role, Drain* drain)
      : peer_(role != EndpointRole::kClient ? TaggedAddressOf(*socket)
                                            : AddressOf(socket->descriptor(), getpeername)),
        local_(AddressOf(socket->descriptor(), getsockname)),
        connection_(std::make_shared<Http2Connection>(std::move(socket), loop, role)) {
    if (drain != nullptr) drain->Add(connection_);
  }

  // This makes a waiting read or write fail.
  ~SocketEndpoint() override { connection_->socket().ShutDown(); }

  bool Read(IoCallback done, SliceBuffer* buffer, ReadArgs /*args*/) override {
    buffer->Clear();
    connection_->Read(*buffer, std::move(done));
    return false;
  }

  bool Write(IoCallback done, SliceBuffer* buffer, WriteArgs /*args*/) override {
    return connection_->Write(*buffer, done);
  }

  const EventEngine::ResolvedAddress& GetPeerAddress() const override { return peer_; }
  const EventEngine::ResolvedAddress& GetLocalAddress() const override { return local_; }
  std::shared_ptr<TelemetryInfo> GetTelemetryInfo() const override { return nullptr; }

 private:
  const EventEngine::ResolvedAddress peer_;
  const EventEngine::ResolvedAddress local_;
  const std::shared_ptr<Http2Connection> connection_;
};

}  // namespace

ClientAddress ParseClientAddress(std::string_view uri) {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(absl::StripPrefix(uri, "unix:"), absl::MaxSplits('@', 1));
  ClientAddress peer{.host = std::string(parts.second)};
  return absl::SimpleAtoi(parts.first, &peer.connection_id) ? peer : ClientAddress();
}

SocketAcceptor AddSocketAcceptor(grpc::ServerBuilder& builder, EventLoop& loop, EndpointRole role,
                                 Drain& drain) {
  std::unique_ptr<grpc::experimental::PassiveListener> added;
  builder.experimental().AddPassiveListener(grpc::InsecureServerCredentials(), added);
  return [listener = std::shared_ptr(std::move(added)), &loop, role,
          &drain](std::shared_ptr<Socket> socket) {
    auto endpoint = std::make_unique<SocketEndpoint>(std::move(socket), loop, role, &drain);
    // A refused connection is closed, which is all that its client can be told.
    listener->AcceptConnectedEndpoint(std::move(endpoint)).IgnoreError();
  };
}

std::shared_ptr<grpc::Channel> ChannelOverSocket(std::shared_ptr<Socket> socket, EventLoop& loop,
                                                 const grpc::ChannelArguments& arguments) {
  return grpc::experimental::CreateChannelFromEndpoint(
      std::make_unique<SocketEndpoint>(std::move(socket), loop, EndpointRole::kClient, nullptr),
      grpc::InsecureChannelCredentials(), arguments);
}

}  // namespace partita
