#include "server/state/storage/postgres/postgres_certificates.h"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>

#include "formats/io/program_folder.h"

namespace partita::postgres {
namespace {

namespace fs = std::filesystem;

// The value of sslrootcert that selects OpenSSL's default authorities.
constexpr const char* kSystem = "system";

std::string_view Environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Returns the home folder as libpq finds it, or an empty path.
fs::path HomeFolder() {
  if (const std::string_view home = Environment("HOME"); !home.empty()) return home;
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> text{};
  getpwuid_r(geteuid(), &entry, text.data(), text.size(), &found);
  return found != nullptr ? found->pw_dir : "";
}

// Whether the user may have this file in ~/.postgresql. A broken link counts, so that libpq reports
// it, and so does any file if that folder exists but cannot be entered. If the home folder cannot
// be entered, there is none.
bool UserMayHave(std::string_view file) {
  const fs::path home = HomeFolder();
  std::error_code ignored;
  return !home.empty() && fs::exists(fs::symlink_status(home / ".postgresql", ignored)) &&
         fs::symlink_status(home / ".postgresql" / file, ignored).type() !=
             fs::file_type::not_found;
}

// OpenSSL's own default is a folder of the machine that the program was built on.
std::string SystemAuthorities() {
  if (!Environment("SSL_CERT_FILE").empty() || !Environment("SSL_CERT_DIR").empty()) return kSystem;
  std::error_code ignored;
  const fs::path prefix = ProgramFolder().value_or(fs::path()).parent_path();
  // Debian's, Fedora's two, SUSE's and Alpine's; then the copy in our tarball.
  const std::array<fs::path, 6> bundles = {"/etc/ssl/certs/ca-certificates.crt",
                                           "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
                                           "/etc/pki/tls/certs/ca-bundle.crt",
                                           "/etc/ssl/ca-bundle.pem",
                                           "/etc/ssl/cert.pem",
                                           "/" / prefix / "ssl/cacert.pem"};
  for (const fs::path& bundle : bundles) {
    if (fs::is_regular_file(bundle, ignored)) return bundle;
  }
  return kSystem;
}

}  // namespace

void ChooseCertificates(Keywords& keywords) {
  // The system's authorities are not used for verify-ca, which anyone with a certificate from a
  // public authority would then pass.
  if (std::string& roots = keywords["sslrootcert"];
      keywords["sslmode"] == "verify-full" &&
      (roots == kSystem || (roots.empty() && !UserMayHave("root.crt"))))
    roots = SystemAuthorities();
  // libpq gives up on TLS if it cannot look for this file, as when HOME is another user's.
  if (keywords["sslcert"].empty() && keywords["sslcertmode"] != "require" &&
      !UserMayHave("postgresql.crt"))
    keywords["sslcertmode"] = "disable";
}

}  // namespace partita::postgres
