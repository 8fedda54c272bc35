#ifndef PARTITA_CLIENT_NATIVE_CREDENTIALS_H_
#define PARTITA_CLIENT_NATIVE_CREDENTIALS_H_

#include <string>

namespace partita {

// How a client proves who it is, and checks the daemon. What is left empty is taken from the
// environment: $PARTITA_TOKEN or $PARTITA_TOKEN_FILE, $PARTITA_TLS, $PARTITA_TLS_CA,
// $PARTITA_TLS_CERT and $PARTITA_TLS_KEY.
struct Credentials {
  // A bearer token, or a file that holds one.
  std::string token;
  std::string token_file;
  // Setting any of the three files below also turns TLS on.
  bool tls = false;
  // The authorities to trust, as PEM. By default, the system's.
  std::string ca_file;
  // The client's certificate and key for mutual TLS, as PEM.
  std::string cert_file;
  std::string key_file;
};

}  // namespace partita

#endif  // PARTITA_CLIENT_NATIVE_CREDENTIALS_H_
