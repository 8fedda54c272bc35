// What a kind of resource (a variable, a table, an iterator) gives the transaction layer, which
// does multiversion concurrency control (MVCC) without knowing any kind.
//
// Most kinds are one class that derives from SimpleResource. A kind that is too large to copy on
// each write has a ResourceState and a ResourceDraft of its own, as those in kernels/resources do.
// A kind is stored only if it has a codec; see server/state/resources/resource_codec.h.

#ifndef PARTITA_KERNELS_FRAMEWORK_RESOURCE_STATE_H_
#define PARTITA_KERNELS_FRAMEWORK_RESOURCE_STATE_H_

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "tensor/reference_tracer.h"

namespace partita {

// Each kind has one of these, as `static constexpr ResourceKind kKind` in the class of its states.
// Kinds are compared by address.
struct ResourceKind {
  // For messages and listings: "variable", for example.
  std::string_view name;
  // Whether every resource of the kind comes from ResourceAccess::NewAnonymous.
  bool is_always_anonymous = false;
  // Whether changes are committed even if the program then fails. As in TensorFlow, an iterator
  // stays advanced, so that a bad element can be skipped.
  bool survives_failure = false;
};

// A kind for the working state of a program, such as an iterator or a stack.
constexpr ResourceKind TransientKind(std::string_view name) {
  return {.name = name, .is_always_anonymous = true, .survives_failure = true};
}

// One version of a resource. A committed state never changes, so holding one is holding a
// snapshot. Const methods are thread-safe.
class ResourceState {
 public:
  virtual ~ResourceState() = default;

  virtual const ResourceKind& kind() const = 0;
  // Shows the cycle collector the tensors and handles that may keep other resources alive.
  virtual void Trace(ReferenceTracer& /*tracer*/) const {}
  // Returning false spares the cycle collector from watching the resource.
  virtual bool MayHoldHandles() const { return true; }
  // What the state counts against the storage quota. The first call may walk the whole value, but
  // later ones must be quick, since they run under the store's mutex.
  virtual int64_t QuotaBytes() const { return 0; }

  // Returns null if the state is of another kind.
  template <typename State>
  const State* As() const {
    return &kind() == &State::kKind ? static_cast<const State*>(this) : nullptr;
  }
};

// The base of a kind that is one class. Kernels use it through ResourceAccess::Read and Change. A
// call that changes it works on a copy, so an immutable kind need not be copyable.
template <typename Self>
class SimpleResource : public ResourceState {
 public:
  const ResourceKind& kind() const final { return Self::kKind; }

 private:
  friend Self;
  SimpleResource() = default;
};

// Stands for a resource whose stored record is corrupt. It can be replaced or destroyed, and any
// other use fails with its status.
class DamagedState final : public SimpleResource<DamagedState> {
 public:
  static constexpr ResourceKind kKind{.name = "damaged resource"};

  explicit DamagedState(absl::Status status) : status_(std::move(status)) {}

  const absl::Status& status() const { return status_; }

 private:
  absl::Status status_;
};

// The difference between a state and the one before it, which storage can append instead of
// writing the whole state. Only the kind and its codec look inside.
class ResourceDelta {
 public:
  virtual ~ResourceDelta() = default;
};

// One transaction's uncommitted changes to a resource, which no other transaction sees.
class ResourceDraft {
 public:
  struct Sealed {
    std::shared_ptr<const ResourceState> state;
    // Null if the state must be stored whole.
    std::shared_ptr<const ResourceDelta> delta;
  };

  virtual ~ResourceDraft() = default;

  virtual const ResourceKind& kind() const = 0;
  // Turns the draft into the state to commit. It is called at most once, while the transaction
  // holds the resource's exclusive lock.
  virtual Sealed Seal() = 0;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_RESOURCE_STATE_H_
