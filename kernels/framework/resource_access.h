#ifndef PARTITA_KERNELS_FRAMEWORK_RESOURCE_ACCESS_H_
#define PARTITA_KERNELS_FRAMEWORK_RESOURCE_ACCESS_H_

#include <concepts>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "kernels/framework/resource_state.h"
#include "tensor/allocator.h"
#include "tensor/elements.h"
#include "tensor/errors.h"

namespace partita {

// One resource as one transaction sees it: the state in its snapshot, and its own changes. Only a
// slot that was opened for writing may be changed.
class ResourceSlot {
 public:
  ResourceSlot() = default;
  explicit ResourceSlot(std::shared_ptr<const ResourceState> committed)
      : state_(std::move(committed)) {}

  // Null if the resource does not exist.
  const ResourceKind* kind() const {
    if (draft_ != nullptr) return &draft_->kind();
    return state_ != nullptr ? &state_->kind() : nullptr;
  }
  bool exists() const { return draft_ != nullptr || state_ != nullptr; }
  bool is_changed() const { return draft_ != nullptr || is_replaced_; }

  // The state that any draft builds on, or null.
  const std::shared_ptr<const ResourceState>& state() const { return state_; }
  // These two are unchecked casts, for code that has checked the kind. The draft may be null.
  template <typename State>
  const State& state_as() const {
    return static_cast<const State&>(*state_);
  }
  template <typename Draft>
  Draft* draft_as() const {
    return static_cast<Draft*>(draft_.get());
  }

  template <typename Draft, typename... Args>
  Draft* StartDraft(Args&&... args) {
    draft_ = std::make_unique<Draft>(std::forward<Args>(args)...);
    return draft_as<Draft>();
  }
  // Discards any draft. A null state destroys the resource.
  void Replace(std::shared_ptr<const ResourceState> state);

  // Returns what the transaction is to commit. After that, only is_changed() may be called.
  ResourceDraft::Sealed Seal();

 private:
  std::shared_ptr<const ResourceState> state_;
  std::unique_ptr<ResourceDraft> draft_;
  // Whether `state_` has taken the place of the committed state.
  bool is_replaced_ = false;
};

enum class AccessMode : uint8_t { kRead, kWrite };

// A call's transaction, as kernels see it. Changes take effect if the call succeeds. It knows no
// kind of resource: each kind builds its reads and writes on Open. One thread at a time.
class ResourceAccess {
 public:
  virtual ~ResourceAccess() = default;

  // Returns a handle to a new resource that lives as long as the handle's copies. Without an
  // initial state, the resource does not exist until it is first written. Giving it one takes no
  // lock, so a call that only reads may do so too.
  virtual ResourceHandle NewAnonymous(std::string_view name,
                                      std::shared_ptr<ResourceState> initial) = 0;
  ResourceHandle NewAnonymous(std::string_view name) { return NewAnonymous(name, nullptr); }

  // Adds the resource, which need not exist, to the transaction. The pointer is valid until
  // another resource is opened.
  virtual absl::StatusOr<ResourceSlot*> Open(const ResourceHandle& handle, AccessMode mode) = 0;
  // The same, but fails unless the resource exists and is of that kind.
  absl::StatusOr<ResourceSlot*> OpenExisting(const ResourceHandle& handle, AccessMode mode,
                                             const ResourceKind& kind);

  absl::StatusOr<bool> Exists(const ResourceHandle& handle);
  absl::Status Destroy(const ResourceHandle& handle);
  // Creates the resource, or replaces it whatever its kind.
  absl::Status ReplaceState(const ResourceHandle& handle,
                            std::shared_ptr<const ResourceState> state);

  // Returns an existing SimpleResource, with this call's changes.
  template <typename T>
    requires std::derived_from<T, SimpleResource<T>>
  absl::StatusOr<std::shared_ptr<const T>> Read(const ResourceHandle& handle) {
    ASSIGN_OR_RETURN(std::shared_ptr<const ResourceState> state, ReadSimple(handle, T::kKind));
    return std::static_pointer_cast<const T>(std::move(state));
  }
  // Returns this call's own copy of an existing SimpleResource, to be changed in place.
  template <typename T>
    requires std::derived_from<T, SimpleResource<T>>
  absl::StatusOr<std::shared_ptr<T>> Change(const ResourceHandle& handle) {
    const CopyFunction copy = [](const ResourceState& original) -> std::shared_ptr<ResourceState> {
      return std::make_shared<T>(static_cast<const T&>(original));
    };
    ASSIGN_OR_RETURN(std::shared_ptr<ResourceState> state, ChangeSimple(handle, T::kKind, copy));
    return std::static_pointer_cast<T>(std::move(state));
  }

  // Whether the resource's container is durable. Even so, only a kind with a codec is stored.
  virtual bool IsDurable(const ResourceHandle& handle) const = 0;
  // The allocator for the host tensors that reads and drafts make.
  virtual Allocator& allocator() const = 0;

 private:
  using CopyFunction = std::shared_ptr<ResourceState> (*)(const ResourceState&);

  // Returns the initial state that this transaction gave to NewAnonymous, unless the resource has
  // been opened since, and null otherwise. No other transaction can see that state yet, so it may
  // be changed in place.
  virtual std::shared_ptr<ResourceState> FindUnshared(const ResourceHandle& handle) = 0;

  absl::StatusOr<std::shared_ptr<const ResourceState>> ReadSimple(const ResourceHandle& handle,
                                                                  const ResourceKind& kind);
  absl::StatusOr<std::shared_ptr<ResourceState>> ChangeSimple(const ResourceHandle& handle,
                                                              const ResourceKind& kind,
                                                              CopyFunction copy);
};

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_RESOURCE_ACCESS_H_
