#ifndef PARTITA_SERVER_RPC_GUARD_CALLER_H_
#define PARTITA_SERVER_RPC_GUARD_CALLER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/io/file.h"
#include "server/state/transaction/transaction.h"

namespace partita {

// Each role includes the rights of those before it.
enum class Role : uint8_t { kCall, kWrite, kAdmin };
std::optional<Role> RoleFromName(std::string_view name);

// The containers, models or pages of one name or prefix, to which a caller has access.
struct Scope {
  enum class Kind : uint8_t { kContainer, kSessionContainer, kModel, kPage };

  // Parses NAME, session:NAME, model:NAME or page:metrics. A name may end in a star.
  static std::optional<Scope> Parse(std::string_view text);

  Kind kind = Kind::kContainer;
  std::string name;
  bool is_prefix = false;
};

// Who has sent a request, and what they may do. Immutable.
class Caller final : public AccessPolicy {
 public:
  // Makes the caller of a daemon that has no tokens. It has no name, and every right.
  Caller() = default;
  // A caller with no scopes and no `files` is unconfined.
  Caller(std::string name, bool has_token, Role role, std::vector<Scope> scopes,
         std::unique_ptr<FileAccess> files)
      : name_(std::move(name)),
        has_token_(has_token),
        role_(role),
        scopes_(std::move(scopes)),
        files_(std::move(files)) {}

  const std::string& name() const { return name_; }
  bool has_token() const { return has_token_; }
  bool is_confined() const { return !scopes_.empty(); }
  // Returns null if the caller may use the whole file root.
  const FileAccess* files() const { return files_.get(); }

  bool Covers(Scope::Kind kind, std::string_view name) const;

  // These fail with PERMISSION_DENIED, whether or not the thing exists.
  absl::Status Require(Role role) const;
  absl::Status Require(Scope::Kind kind, std::string_view name) const;
  absl::Status RequireSessions() const;
  absl::Status RequireEverything() const;
  absl::Status Check(std::string_view container) const override;

 private:
  std::string name_;
  bool has_token_ = false;
  Role role_ = Role::kAdmin;
  std::vector<Scope> scopes_;
  std::unique_ptr<FileAccess> files_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_GUARD_CALLER_H_
