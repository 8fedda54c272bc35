// Turns a URL into the parameters that libpq is given for each of its hosts.

#ifndef PARTITA_SERVER_STATE_STORAGE_POSTGRES_POSTGRES_URL_H_
#define PARTITA_SERVER_STATE_STORAGE_POSTGRES_POSTGRES_URL_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

struct pg_conn;
struct pg_result;

namespace partita::postgres {

struct Closer {
  void operator()(pg_conn* connection) const;
  void operator()(pg_result* result) const;
};

// libpq's connection parameters, by keyword. An empty value is the same as none.
using Keywords = std::map<std::string, std::string>;

// The error does not quote the URL, which may hold a password.
absl::Status CheckUrl(const std::string& url);

// For each host in order, all that the URL, its service file and the environment say, and our
// defaults for the rest.
absl::StatusOr<std::vector<Keywords>> HostsOf(const std::string& url);

// Blocks. The result may be a connection that has failed.
std::unique_ptr<pg_conn, Closer> ConnectTo(const Keywords& host);

}  // namespace partita::postgres

#endif  // PARTITA_SERVER_STATE_STORAGE_POSTGRES_POSTGRES_URL_H_
