#include "server/state/storage/postgres/postgres_url.h"

#include <libpq-fe.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "server/state/storage/postgres/postgres_certificates.h"
#include "tensor/errors.h"

namespace partita::postgres {
namespace {

constexpr const char* kSessionKind = "target_session_attrs";

Keywords Adopt(PQconninfoOption* options) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> owner(options, PQconninfoFree);
  Keywords keywords;
  for (; options != nullptr && options->keyword != nullptr; ++options) {
    if (options->val != nullptr) keywords[options->keyword] = options->val;
  }
  return keywords;
}

// libpq merges the URL, the service file and the environment only when it starts a connection. So
// this starts one with a value that libpq refuses before it opens a socket.
absl::StatusOr<Keywords> Merge(const std::string& url) {
  constexpr const char* kRefused = "none";
  const std::array<const char*, 3> keys = {"dbname", kSessionKind, nullptr};
  const std::array<const char*, 3> values = {url.c_str(), kRefused, nullptr};
  const std::unique_ptr<pg_conn, Closer> connection(
      PQconnectStartParams(keys.data(), values.data(), /*expand_dbname=*/1));
  Keywords keywords = Adopt(PQconninfo(connection.get()));
  if (keywords[kSessionKind] == kRefused) return keywords;
  return absl::UnavailableError(absl::StripAsciiWhitespace(PQerrorMessage(connection.get())));
}

// Lists whose lengths differ are left whole, for libpq to refuse.
std::vector<Keywords> SplitByHost(Keywords all) {
  const std::vector<std::string> names = absl::StrSplit(all["host"], ',');
  const std::vector<std::string> addresses = absl::StrSplit(all["hostaddr"], ',');
  const std::vector<std::string> ports = absl::StrSplit(all["port"], ',');
  const size_t count = std::max(names.size(), addresses.size());
  if ((names.size() != count && !all["host"].empty()) ||
      (addresses.size() != count && !all["hostaddr"].empty()) ||
      (ports.size() != count && ports.size() != 1))
    return {all};
  std::vector<Keywords> hosts(count, all);
  for (size_t i = 0; i < count; ++i) {
    if (names.size() > 1) hosts[i]["host"] = names[i];
    if (addresses.size() > 1) hosts[i]["hostaddr"] = addresses[i];
    // A gap in the list stands for the usual port, and not for PGPORT.
    if (ports.size() > 1) hosts[i]["port"] = ports[i].empty() ? "5432" : ports[i];
  }
  return hosts;
}

}  // namespace

void Closer::operator()(pg_conn* connection) const { PQfinish(connection); }
void Closer::operator()(pg_result* result) const { PQclear(result); }

absl::Status CheckUrl(const std::string& url) {
  if (!url.starts_with("postgresql://") && !url.starts_with("postgres://"))
    return InvalidArgument("it must start with postgresql://");
  PQconninfoOption* parsed = PQconninfoParse(url.c_str(), nullptr);
  if (parsed == nullptr) {
    return InvalidArgument(
        "it is not a URL that libpq reads, such as postgresql://USER@HOST:5432/DATABASE; check its "
        "parameters, and percent-encode special characters");
  }
  constexpr std::array<std::string_view, 5> kMayBeWritable = {"", "any", "read-write", "primary",
                                                              "prefer-standby"};
  if (std::ranges::count(kMayBeWritable, Adopt(parsed)[kSessionKind]) == 0)
    return InvalidArgument("its ", kSessionKind, " must allow a server that takes writes");
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Keywords>> HostsOf(const std::string& url) {
  ASSIGN_OR_RETURN(Keywords keywords, Merge(url));
  // Without TCP's timeouts, a connection to a host that has vanished would hang while new ones
  // work.
  keywords.insert({{"connect_timeout", "3"},
                   {"keepalives_idle", "5"},
                   {"keepalives_interval", "2"},
                   {"keepalives_count", "3"},
                   {"tcp_user_timeout", "11000"}});
  keywords["client_encoding"] = "UTF8";
  // Connection asks the server itself whether it takes writes. libpq would go by the greeting, and
  // a pooler repeats an old one.
  keywords[kSessionKind] = "any";
  ChooseCertificates(keywords);
  return SplitByHost(std::move(keywords));
}

std::unique_ptr<pg_conn, Closer> ConnectTo(const Keywords& host) {
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : host) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  keys.push_back(nullptr);
  values.push_back(nullptr);
  return std::unique_ptr<pg_conn, Closer>(
      PQconnectdbParams(keys.data(), values.data(), /*expand_dbname=*/0));
}

}  // namespace partita::postgres
