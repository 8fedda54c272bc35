#ifndef PARTITA_SERVER_NET_HTTP_CONNECTION_H_
#define PARTITA_SERVER_NET_HTTP_CONNECTION_H_

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "server/net/drain.h"
#include "server/net/event_loop.h"
#include "server/net/http.h"
#include "server/net/http_parser.h"
#include "server/net/socket.h"

namespace partita {

// The server's side of an HTTP/1.1 connection, on the event loop. It reads one request at a time
// and writes its reply, until the client leaves or falls silent. A subclass decides what the
// replies are. Only one task works on a connection at a time, and that task keeps it alive.
class HttpConnection : public Drain::Member, public std::enable_shared_from_this<HttpConnection> {
 public:
  // What the connections of one port share. It must outlive the loop's tasks.
  struct Group {
    EventLoop& loop;
    Drain& drain;
    // The limit also applies to a body after it has been decompressed.
    const uint64_t max_body_bytes;
    // Whether to answer CORS preflight requests, and add CORS headers to replies.
    const bool allows_any_origin;
    // When some connection last got a request or began to wait for one. A client's pool turns to
    // its idle connections as its busy ones are closed, so none counts as quiet until all are.
    std::atomic<Drain::Clock::time_point> last_use;
  };

  HttpConnection(std::shared_ptr<Socket> socket, Group& group);
  HttpConnection(const HttpConnection&) = delete;
  HttpConnection& operator=(const HttpConnection&) = delete;
  ~HttpConnection() override;

  // Joins the drain, and waits for the first request.
  void Start();

  bool TryFinish(bool is_late) final;

 protected:
  // The three hooks run on the event loop, and must not block.

  // A result is sent as the reply at once, without waiting for the body.
  virtual std::optional<HttpResponse> OnHeader(const HttpHeader& header) = 0;
  // The whole request has arrived. The subclass must call Reply, which it may do later and from
  // another thread.
  virtual void OnRequest(size_t body_bytes) = 0;
  // Gets a failure of HttpParser::Consume, and returns the connection's last reply.
  virtual HttpResponse OnParseError(const absl::Status& error) = 0;

  // Takes the request out of the parser, and decompresses its body, which may take long. That stops
  // once the body is over the limit, so the caller must check its size.
  absl::StatusOr<HttpRequest> TakeRequest();
  // `reservation` is held until the socket has taken the whole reply.
  void Reply(const HttpResponse& response, std::shared_ptr<void> reservation = nullptr);

  const std::shared_ptr<Socket>& socket() const { return socket_; }

 private:
  using Step = void (HttpConnection::*)();

  void StartRequest();
  void AwaitInput(Step next, std::chrono::seconds timeout);
  // Appends to `input_`. Returns false if the client has left.
  bool Receive();
  // Stops counting the received bytes against the socket, except those still to be parsed.
  void ReleaseInput();
  void Read();
  // Returns false if the request has been answered already.
  bool HandleHeader();
  void Write();
  void Linger();
  void Discard();

  const std::shared_ptr<Socket> socket_;
  Group& group_;
  std::string input_;
  size_t held_bytes_ = 0;
  HttpParser parser_;
  // Set from when the current request's header has been parsed until its reply is made.
  std::optional<HttpHeader> header_;
  bool stays_open_ = false;
  // Whether the connection has no part of a request, and no reply to write.
  std::atomic<bool> is_idle_ = false;
  std::string output_;
  size_t written_ = 0;
  std::shared_ptr<void> reservation_;
  Step after_writing_ = nullptr;
  std::chrono::steady_clock::time_point closing_time_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_NET_HTTP_CONNECTION_H_
