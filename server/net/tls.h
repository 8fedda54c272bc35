#ifndef PARTITA_SERVER_NET_TLS_H_
#define PARTITA_SERVER_NET_TLS_H_

#include <openssl/types.h>

#include <memory>
#include <mutex>
#include <string>

#include "absl/status/status.h"

namespace partita {

// A server's keys, all in PEM format.
struct TlsKeys {
  std::string key;
  // The certificate chain, which starts with the server's own.
  std::string certificates;
  // Unless it is empty, clients must have a certificate from one of these.
  std::string client_authorities;
};

// An OpenSSL context. The daemon terminates TLS itself rather than in gRPC, so that gRPC and HTTP
// share keys that can be replaced, and so that it sees how much a connection has sent. Thread-safe.
class Tls {
 public:
  using Connection = std::unique_ptr<SSL, void (*)(SSL*)>;

  // Sets the keys for later connections. If it fails, the keys stay as they were.
  absl::Status SetKeys(const TlsKeys& keys);

  // Authenticates both ends by a pre-shared key. Call it once, in place of SetKeys.
  absl::Status SetSharedKey(std::string key);

  // `protocol` is the ALPN name, and must outlive the result. Returns null if memory has run out.
  Connection Accept(int socket, const char* protocol) const;
  // Requires a pre-shared key. This object must outlive the handshake.
  Connection Connect(int socket) const;

  // Returns the reason for this thread's last failure in OpenSSL, and clears its error queue.
  static std::string TakeError();

 private:
  Connection Open(int socket) const;

  std::string shared_key_;
  mutable std::mutex mutex_;
  std::shared_ptr<SSL_CTX> context_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_NET_TLS_H_
