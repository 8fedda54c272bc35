#include "server/rpc/guard/caller.h"

#include <algorithm>
#include <array>

#include "absl/strings/strip.h"
#include "server/runtime/runtime.h"
#include "tensor/errors.h"

namespace partita {
namespace {

// Both are in the order of their enum.
constexpr std::array<std::string_view, 3> kRoleNames = {"call", "write", "admin"};
constexpr std::array<std::string_view, 4> kScopePrefixes = {"", "session:", "model:", "page:"};

std::string_view NameOf(Role role) { return kRoleNames[static_cast<int>(role)]; }

}  // namespace

std::optional<Role> RoleFromName(std::string_view name) {
  const auto* found = std::ranges::find(kRoleNames, name);
  if (found == kRoleNames.end()) return std::nullopt;
  return static_cast<Role>(found - kRoleNames.begin());
}

std::optional<Scope> Scope::Parse(std::string_view text) {
  const std::string_view prefix = text.substr(0, text.find(':') + 1);
  const auto* found = std::ranges::find(kScopePrefixes, prefix);
  text.remove_prefix(prefix.size());
  if (found == kScopePrefixes.end() || text.empty()) return std::nullopt;
  const bool is_prefix = absl::ConsumeSuffix(&text, "*");
  const auto kind = static_cast<Kind>(found - kScopePrefixes.begin());
  if (text.find('*') != std::string_view::npos || (kind == Kind::kPage && text != "metrics"))
    return std::nullopt;
  return Scope{.kind = kind, .name = std::string(text), .is_prefix = is_prefix};
}

bool Caller::Covers(Scope::Kind kind, std::string_view name) const {
  return !is_confined() || std::ranges::any_of(scopes_, [&](const Scope& scope) {
    return scope.kind == kind &&
           (scope.is_prefix ? name.starts_with(scope.name) : name == scope.name);
  });
}

absl::Status Caller::Require(Role role) const {
  if (role <= role_) return absl::OkStatus();
  return PermissionDenied("this needs the role '", NameOf(role), "', and '", name_, "' has '",
                          NameOf(role_), "'");
}

absl::Status Caller::Require(Scope::Kind kind, std::string_view name) const {
  if (Covers(kind, name)) return absl::OkStatus();
  return PermissionDenied("'", kScopePrefixes[static_cast<int>(kind)], name,
                          "' is not within the scope of '", name_, "'");
}

absl::Status Caller::RequireSessions() const {
  if (!is_confined() ||
      std::ranges::count(scopes_, Scope::Kind::kSessionContainer, &Scope::kind) > 0)
    return absl::OkStatus();
  return PermissionDenied("sessions need a scope such as 'session:*', and '", name_, "' has none");
}

absl::Status Caller::RequireEverything() const {
  if (!is_confined()) return absl::OkStatus();
  return PermissionDenied("this needs the scope '*', which '", name_, "' does not have");
}

// The other realms hold what no caller can name: a model's or session's own state, and replies.
absl::Status Caller::Check(std::string_view container) const {
  const size_t slash = container.find('/');
  const std::string_view realm = container.substr(0, slash);
  const std::string_view name = container.substr(slash + 1);
  if (realm == kNativeRealm) return Require(Scope::Kind::kContainer, name);
  return realm == kSessionRealm ? Require(Scope::Kind::kSessionContainer, name) : absl::OkStatus();
}

}  // namespace partita
