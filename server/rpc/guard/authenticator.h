#ifndef PARTITA_SERVER_RPC_GUARD_AUTHENTICATOR_H_
#define PARTITA_SERVER_RPC_GUARD_AUTHENTICATOR_H_

#include <array>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "server/rpc/guard/caller.h"
#include "server/runtime/runtime.h"

namespace partita {

// Maps a request's bearer token to its caller. Thread-safe.
class Authenticator {
 public:
  // With no file, it lets anyone do anything. With one, it admits nobody until that is loaded.
  explicit Authenticator(std::string tokens_file) : path_(std::move(tokens_file)) {}

  bool has_tokens() const { return !path_.empty(); }

  // Reads the file, whose format is in docs/security.md. If it fails, nothing changes. No error
  // quotes the file, since any word of it may be a token in the wrong place.
  absl::Status Load(const Runtime& runtime);

  // Takes the value of the header `authorization`, which may be empty.
  absl::StatusOr<std::shared_ptr<const Caller>> Authenticate(std::string_view authorization) const;

 private:
  using Digest = std::array<unsigned char, 32>;
  struct Entry {
    // The token's SHA-256. The entry for anonymous callers has that of the empty token.
    Digest digest;
    std::shared_ptr<const Caller> caller;
  };
  using Entries = std::vector<Entry>;

  static Digest DigestOf(std::string_view token);
  static absl::StatusOr<Digest> ParseToken(std::string_view word);
  static absl::StatusOr<Entry> ParseLine(std::string_view line, const Runtime& runtime);

  const std::string path_;
  const std::shared_ptr<const Caller> unrestricted_caller_ = std::make_shared<const Caller>();
  mutable std::mutex mutex_;
  std::shared_ptr<const Entries> entries_ = std::make_shared<const Entries>();
};

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_GUARD_AUTHENTICATOR_H_
