#ifndef PARTITA_CLIENT_CPP_CLIENT_H_
#define PARTITA_CLIENT_CPP_CLIENT_H_

#include <memory>
#include <string>
#include <vector>

#include "client/cpp/array.h"
#include "client/native/credentials.h"

namespace partita::client {
namespace internal {
class Remote;
}  // namespace internal

struct ClientOptions {
  std::string container = "default";
  // The timeout of each request. Zero means none.
  double timeout_seconds = 0;
  Credentials credentials = {};
};

// A connection to one container of a daemon. Calls and new variables go to the newest Client that
// is alive, unless a ClientScope says otherwise or the call uses another Client's variables. It
// connects on first use. Thread-safe.
class Client {
 public:
  explicit Client(std::string address, ClientOptions options = {});
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  // Deletes the unnamed variables and tables that were created through this client.
  ~Client();

  // Calls a function that anyone has registered. Its last arguments may be left out if
  // they have default variables.
  absl::StatusOr<std::vector<Array>> Run(const std::string& function,
                                         const std::vector<Array>& args);

 private:
  friend class ClientScope;

  std::shared_ptr<internal::Remote> remote_;
};

// Makes a client the current one of this thread.
class ClientScope {
 public:
  explicit ClientScope(Client& client);
  ClientScope(const ClientScope&) = delete;
  ClientScope& operator=(const ClientScope&) = delete;
  ~ClientScope();

 private:
  std::shared_ptr<internal::Remote> outer_;
};

}  // namespace partita::client

#endif  // PARTITA_CLIENT_CPP_CLIENT_H_
