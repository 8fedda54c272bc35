#include "server/rpc/guard/authenticator.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "formats/io/text.h"
#include "server/models/servable/model_files.h"
#include "tensor/errors.h"

namespace partita {
namespace {

constexpr size_t kLeastTokenBytes = 16;
constexpr size_t kMaxNameBytes = 64;

// A caller's name is also the name of its folder under the file root, which limits its characters.
bool IsName(std::string_view word) {
  const auto is_allowed = [](char letter) {
    return absl::ascii_isalnum(letter) || absl::StrContains("._-@", letter);
  };
  return word.size() <= kMaxNameBytes && absl::ascii_isalnum(word[0]) &&
         std::ranges::all_of(word, is_allowed);
}

// Returns no scopes for "*", which means everything.
absl::StatusOr<std::vector<Scope>> ParseScopes(std::string_view word) {
  std::vector<Scope> scopes;
  if (word == "*") return scopes;
  for (const std::string_view text : absl::StrSplit(word, ',')) {
    const std::optional<Scope> scope = Scope::Parse(text);
    if (!scope || text == "*") {
      return InvalidArgument(
          "its scope must be *, or a list of CONTAINER, model:NAME, session:CONTAINER and "
          "page:metrics, with commas between them");
    }
    scopes.push_back(*scope);
  }
  return scopes;
}

}  // namespace

Authenticator::Digest Authenticator::DigestOf(std::string_view token) {
  Digest digest;
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), digest.data());
  return digest;
}

absl::StatusOr<Authenticator::Digest> Authenticator::ParseToken(std::string_view word) {
  if (word == "anonymous") return DigestOf("");
  if (absl::ConsumePrefix(&word, "sha256:")) {
    Digest digest;
    std::string bytes;
    if (!absl::HexStringToBytes(word, &bytes) || bytes.size() != digest.size())
      return InvalidArgument("sha256: must be followed by 64 hexadecimal digits");
    std::ranges::copy(bytes, digest.begin());
    // This happens when a script hashes a variable that was not set.
    if (digest == DigestOf("")) return InvalidArgument("its hash is that of no token at all");
    return digest;
  }
  if (word.size() < kLeastTokenBytes || !std::ranges::all_of(word, absl::ascii_isgraph))
    return InvalidArgument("its token must have ", kLeastTokenBytes, " or more ASCII characters");
  return DigestOf(word);
}

absl::StatusOr<Authenticator::Entry> Authenticator::ParseLine(std::string_view line,
                                                              const Runtime& runtime) {
  const std::vector<std::string> words =
      absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  if (words.size() != 4)
    return InvalidArgument("it has ", words.size(), " words, but must be NAME ROLE SCOPE TOKEN");
  const std::string& name = words[0];
  if (!IsName(name)) {
    return InvalidArgument("its name must be up to ", kMaxNameBytes,
                           " letters, digits and ._-@, and start with a letter or digit");
  }
  const std::optional<Role> role = RoleFromName(absl::AsciiStrToLower(words[1]));
  if (!role) return InvalidArgument("its role must be call, write or admin");
  ASSIGN_OR_RETURN(std::vector<Scope> scopes, ParseScopes(words[2]));
  ASSIGN_OR_RETURN(const Digest digest, ParseToken(words[3]));
  std::unique_ptr<FileAccess> files;
  if (!scopes.empty()) {
    ASSIGN_OR_RETURN(files, runtime.FilesIn(name));
  }
  return Entry{.digest = digest,
               .caller = std::make_shared<const Caller>(name, digest != DigestOf(""), *role,
                                                        std::move(scopes), std::move(files))};
}

absl::Status Authenticator::Load(const Runtime& runtime) {
  if (!has_tokens()) return absl::OkStatus();
  ASSIGN_OR_RETURN(std::string bytes, ReadWholeFile(path_));
  const std::string text = absl::StrReplaceAll(DecodeLines(std::move(bytes)), {{"\u00a0", " "}});
  Entries entries;
  int number = 0;
  for (std::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || line[0] == '#') continue;
    absl::StatusOr<Entry> entry = ParseLine(line, runtime);
    if (entry.ok() && std::ranges::count(entries, entry->digest, &Entry::digest) > 0)
      entry = InvalidArgument("an earlier line has the same token");
    RETURN_IF_ERROR(WithContext(entry.status(), path_, ", line ", number));
    entries.push_back(*std::move(entry));
  }
  if (entries.empty()) return InvalidArgument(path_, " has no token");
  const std::lock_guard lock(mutex_);
  entries_ = std::make_shared<const Entries>(std::move(entries));
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Caller>> Authenticator::Authenticate(
    std::string_view authorization) const {
  if (!has_tokens()) return unrestricted_caller_;
  constexpr std::string_view kScheme = "Bearer ";
  if (!authorization.empty() && !absl::StartsWithIgnoreCase(authorization, kScheme))
    return absl::UnauthenticatedError("the header 'authorization' must be 'Bearer TOKEN'");
  const Digest digest = DigestOf(
      absl::StripAsciiWhitespace(authorization.substr(authorization.empty() ? 0 : kScheme.size())));
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Entries> entries = entries_;
  lock.unlock();
  // Every entry is compared in full, so the timing reveals nothing about any token.
  const Entry* match = nullptr;
  for (const Entry& entry : *entries) {
    if (CRYPTO_memcmp(entry.digest.data(), digest.data(), digest.size()) == 0) match = &entry;
  }
  if (match != nullptr) return match->caller;
  if (!authorization.empty()) return absl::UnauthenticatedError("the token is not known");
  return absl::UnauthenticatedError(
      "the daemon needs the header 'authorization: Bearer TOKEN'. Stock TensorFlow clients cannot "
      "send credentials; to admit them, give the daemon's --tokens_file a line for 'anonymous'");
}

}  // namespace partita
