#include "server/net/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <vector>

#include "formats/io/text.h"
#include "tensor/errors.h"

namespace partita {
namespace {

// Reads every PEM block of one kind, and skips the others. It passes an empty password, so that an
// encrypted key does not prompt for one.
template <typename T>
std::vector<std::shared_ptr<T>> ReadPem(const std::string& bytes,
                                        T* (*read)(BIO*, T**, pem_password_cb*, void*),
                                        void (*destroy)(T*)) {
  const std::string text = DecodeLines(bytes);
  const std::unique_ptr<BIO, decltype(&BIO_free)> source(
      BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free);
  std::vector<std::shared_ptr<T>> items;
  while (T* item = read(source.get(), nullptr, nullptr, const_cast<char*>("")))
    items.emplace_back(item, destroy);
  ERR_clear_error();
  return items;
}

absl::Status SetIdentity(SSL_CTX* context, const TlsKeys& keys) {
  const auto chain = ReadPem(keys.certificates, PEM_read_bio_X509, X509_free);
  const auto key = ReadPem(keys.key, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  if (chain.empty()) return InvalidArgument("the certificate must be given as PEM");
  if (key.empty()) return InvalidArgument("the key must be given as PEM, with no password");
  if (X509_check_private_key(chain[0].get(), key[0].get()) != 1)
    return InvalidArgument("the key is not that of the first certificate");
  bool is_taken = SSL_CTX_use_certificate(context, chain[0].get()) == 1 &&
                  SSL_CTX_use_PrivateKey(context, key[0].get()) == 1;
  for (size_t i = 1; i < chain.size(); ++i)
    is_taken = is_taken && SSL_CTX_add1_chain_cert(context, chain[i].get()) == 1;
  return is_taken ? absl::OkStatus()
                  : InvalidArgument("the certificate cannot be used: ", Tls::TakeError());
}

absl::Status VerifyClients(SSL_CTX* context, const std::string& pem) {
  const auto authorities = ReadPem(pem, PEM_read_bio_X509, X509_free);
  if (authorities.empty()) return InvalidArgument("the clients' authority must be given as PEM");
  for (const std::shared_ptr<X509>& authority : authorities) {
    if (X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority.get()) != 1 ||
        SSL_CTX_add_client_CA(context, authority.get()) != 1)
      return InvalidArgument("the clients' authority cannot be used: ", Tls::TakeError());
  }
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  return absl::OkStatus();
}

int ChooseProtocol(SSL* connection, const unsigned char** chosen, unsigned char* chosen_length,
                   const unsigned char* offered, unsigned offered_length, void* /*unused*/) {
  const std::string_view own = static_cast<const char*>(SSL_get_app_data(connection));
  // Each name has its length before it, which OpenSSL has checked.
  for (const unsigned char* next = offered; next < offered + offered_length; next += 1 + *next) {
    if (own != std::string_view(reinterpret_cast<const char*>(next + 1), *next)) continue;
    *chosen = next + 1;
    *chosen_length = *next;
    return SSL_TLSEXT_ERR_OK;
  }
  return SSL_TLSEXT_ERR_NOACK;
}

unsigned GiveSharedKey(SSL* connection, const char* /*identity*/, unsigned char* key,
                       unsigned room) {
  const auto* own = static_cast<std::string*>(SSL_CTX_get_app_data(SSL_get_SSL_CTX(connection)));
  return own->copy(reinterpret_cast<char*>(key), room);
}

unsigned OfferSharedKey(SSL* connection, const char* /*hint*/, char* identity, unsigned room,
                        unsigned char* key, unsigned key_room) {
  OPENSSL_strlcpy(identity, "replica", room);
  return GiveSharedKey(connection, identity, key, key_room);
}

absl::StatusOr<std::shared_ptr<SSL_CTX>> NewContext() {
  std::shared_ptr<SSL_CTX> owned(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  SSL_CTX* context = owned.get();
  if (context == nullptr) return absl::InternalError(Tls::TakeError());
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
  // Session resumption is off: connections last long, and a resumed one would not be verified
  // again.
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_mode(context, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
  return owned;
}

}  // namespace

absl::Status Tls::SetSharedKey(std::string key) {
  ASSIGN_OR_RETURN(context_, NewContext());
  SSL_CTX* context = context_.get();
  shared_key_ = std::move(key);
  SSL_CTX_set_app_data(context, &shared_key_);
  SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
  // OpenSSL uses the keys from these callbacks only with SHA-256 cipher suites.
  SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256");
  SSL_CTX_set_psk_server_callback(context, GiveSharedKey);
  SSL_CTX_set_psk_client_callback(context, OfferSharedKey);
  return absl::OkStatus();
}

absl::Status Tls::SetKeys(const TlsKeys& keys) {
  ASSIGN_OR_RETURN(const std::shared_ptr<SSL_CTX> owned, NewContext());
  SSL_CTX* context = owned.get();
  SSL_CTX_set_alpn_select_cb(context, ChooseProtocol, nullptr);
  RETURN_IF_ERROR(SetIdentity(context, keys));
  if (!keys.client_authorities.empty())
    RETURN_IF_ERROR(VerifyClients(context, keys.client_authorities));
  const std::lock_guard lock(mutex_);
  context_ = owned;
  return absl::OkStatus();
}

Tls::Connection Tls::Open(int socket) const {
  const std::lock_guard lock(mutex_);
  Connection connection(SSL_new(context_.get()), SSL_free);
  if (connection != nullptr && SSL_set_fd(connection.get(), socket) != 1) connection.reset();
  return connection;
}

Tls::Connection Tls::Accept(int socket, const char* protocol) const {
  Connection connection = Open(socket);
  if (connection == nullptr) return connection;
  SSL_set_app_data(connection.get(), const_cast<char*>(protocol));
  SSL_set_accept_state(connection.get());
  return connection;
}

Tls::Connection Tls::Connect(int socket) const {
  Connection connection = Open(socket);
  if (connection == nullptr) return connection;
  // No authority is trusted, so a server that shows a certificate instead of the key is refused.
  SSL_set_verify(connection.get(), SSL_VERIFY_PEER, nullptr);
  SSL_set_connect_state(connection.get());
  return connection;
}

std::string Tls::TakeError() {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "the connection was closed";
}

}  // namespace partita
