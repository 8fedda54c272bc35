#ifndef PARTITA_SERVER_NET_TLS_H_
#define PARTITA_SERVER_NET_TLS_H_

#include <openssl/types.h>

#include <memory>
#include <mutex>
#include <string>

#include "absl/status/status.h"

namespace partita {

// As PEM.
struct TlsKeys {
  std::string key;
  // The server's own first.
  std::string certificates;
  // Unless it is empty, clients must have a certificate from one of these.
  std::string client_authorities;
};

// The daemon ends TLS itself rather than through gRPC, so that both protocols share keys that can
// be replaced, and so that it sees how much a connection has sent. Thread-safe.
class Tls {
 public:
  using Connection = std::unique_ptr<SSL, void (*)(SSL*)>;

  // For the connections that come later. If it fails, the keys stay as they were.
  absl::Status SetKeys(const TlsKeys& keys);

  // Instead of that, and once: each end proves that it has this key.
  absl::Status SetSharedKey(std::string key);

  // `protocol` is its name in ALPN, and must outlive the result. Null if memory has run out.
  Connection Accept(int socket, const char* protocol) const;
  // Only with a shared key. This must outlive the handshake.
  Connection Connect(int socket) const;

  // Of this thread's last failure in OpenSSL.
  static std::string TakeError();

 private:
  Connection Open(int socket) const;

  std::string shared_key_;
  mutable std::mutex mutex_;
  std::shared_ptr<SSL_CTX> context_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_NET_TLS_H_
