#include "kernels/framework/resource_access.h"

#include <string>

namespace partita {
namespace {

// The draft of a SimpleResource, which is a whole copy of it.
struct CopyDraft final : ResourceDraft {
  explicit CopyDraft(std::shared_ptr<ResourceState> own) : copy(std::move(own)) {}

  const ResourceKind& kind() const override { return copy->kind(); }
  Sealed Seal() override { return {.state = std::move(copy)}; }

  std::shared_ptr<ResourceState> copy;
};

std::string WithArticle(const ResourceKind& kind) {
  return absl::StrCat(kind.name.find_first_of("aeiou") == 0 ? "an " : "a ", kind.name);
}

absl::Status WrongKind(const ResourceHandle& handle, const ResourceKind& actual,
                       const ResourceKind& wanted) {
  return InvalidArgument("'", handle.name, "' is ", WithArticle(actual), ", not ",
                         WithArticle(wanted));
}

}  // namespace

void ResourceSlot::Replace(std::shared_ptr<const ResourceState> state) {
  state_ = std::move(state);
  draft_ = nullptr;
  is_replaced_ = true;
}

ResourceDraft::Sealed ResourceSlot::Seal() {
  if (draft_ == nullptr) return {.state = std::move(state_)};
  ResourceDraft::Sealed sealed = draft_->Seal();
  // The delta would build on a state that was never committed.
  if (is_replaced_) sealed.delta = nullptr;
  return sealed;
}

absl::StatusOr<ResourceSlot*> ResourceAccess::OpenExisting(const ResourceHandle& handle,
                                                           AccessMode mode,
                                                           const ResourceKind& kind) {
  if (kind.is_always_anonymous && (handle.target == nullptr || !handle.container.empty()))
    return InvalidArgument("the handle is not ", WithArticle(kind), "'s");
  ASSIGN_OR_RETURN(ResourceSlot * slot, Open(handle, mode));
  const ResourceKind* actual = slot->kind();
  if (actual == &kind) return slot;
  if (actual == &DamagedState::kKind) return slot->state_as<DamagedState>().status();
  if (actual != nullptr) return WrongKind(handle, *actual, kind);
  return FailedPrecondition(kind.name, " '", handle.name, "' in container '", handle.container,
                            "' is uninitialized: it was never given a value, or has been deleted");
}

absl::StatusOr<bool> ResourceAccess::Exists(const ResourceHandle& handle) {
  ASSIGN_OR_RETURN(const ResourceSlot* slot, Open(handle, AccessMode::kRead));
  return slot->exists();
}

absl::Status ResourceAccess::Destroy(const ResourceHandle& handle) {
  ASSIGN_OR_RETURN(ResourceSlot * slot, Open(handle, AccessMode::kWrite));
  if (!slot->exists())
    return NotFound("there is no '", handle.name, "' in container '", handle.container, "'");
  slot->Replace(nullptr);
  return absl::OkStatus();
}

absl::Status ResourceAccess::ReplaceState(const ResourceHandle& handle,
                                          std::shared_ptr<const ResourceState> state) {
  ASSIGN_OR_RETURN(ResourceSlot * slot, Open(handle, AccessMode::kWrite));
  slot->Replace(std::move(state));
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const ResourceState>> ResourceAccess::ReadSimple(
    const ResourceHandle& handle, const ResourceKind& kind) {
  if (std::shared_ptr<const ResourceState> own = FindUnshared(handle)) {
    if (&own->kind() != &kind) return WrongKind(handle, own->kind(), kind);
    return own;
  }
  ASSIGN_OR_RETURN(const ResourceSlot* slot, OpenExisting(handle, AccessMode::kRead, kind));
  if (const auto* draft = slot->draft_as<CopyDraft>()) return draft->copy;
  return slot->state();
}

absl::StatusOr<std::shared_ptr<ResourceState>> ResourceAccess::ChangeSimple(
    const ResourceHandle& handle, const ResourceKind& kind, CopyFunction copy) {
  if (std::shared_ptr<ResourceState> own = FindUnshared(handle)) {
    if (&own->kind() != &kind) return WrongKind(handle, own->kind(), kind);
    return own;
  }
  ASSIGN_OR_RETURN(ResourceSlot * slot, OpenExisting(handle, AccessMode::kWrite, kind));
  if (const auto* draft = slot->draft_as<CopyDraft>()) return draft->copy;
  return slot->StartDraft<CopyDraft>(copy(*slot->state()))->copy;
}

}  // namespace partita
