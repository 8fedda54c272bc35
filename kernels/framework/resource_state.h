#ifndef PARTITA_KERNELS_FRAMEWORK_RESOURCE_STATE_H_
#define PARTITA_KERNELS_FRAMEWORK_RESOURCE_STATE_H_

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/status/status.h"

namespace partita {

// Declared in reference_tracer.h.
class ReferenceTracer;

// What a resource held after some commit. It never changes, so holding one is
// holding a snapshot. Thread-safe.
class ResourceState {
 public:
  virtual ~ResourceState() = default;

  // For messages: "variable", for one.
  virtual std::string_view kind() const = 0;
  // Whether it may keep other resources alive. If so, Trace shows the tensors that do.
  virtual bool MayHoldHandles() const { return false; }
  virtual void Trace(ReferenceTracer& /*tracer*/) const {}
  // About what it takes in storage. The first call may walk the value; later ones are quick.
  virtual int64_t QuotaBytes() const { return 0; }
};

// A resource whose stored value cannot be trusted. It can be replaced or
// destroyed, and any other use fails.
class DamagedState final : public ResourceState {
 public:
  static constexpr std::string_view kKind = "damaged resource";

  explicit DamagedState(absl::Status status) : status_(std::move(status)) {}

  std::string_view kind() const override { return kKind; }
  const absl::Status& status() const { return status_; }

 private:
  absl::Status status_;
};

// What a commit changed in a resource, where that is less than all of it.
class ResourceDelta {
 public:
  virtual ~ResourceDelta() = default;
};

// One call's changes to a resource, which nobody else sees.
class ResourceDraft {
 public:
  struct Sealed {
    std::shared_ptr<const ResourceState> state;
    // Null if the state does not build on the one before.
    std::shared_ptr<const ResourceDelta> delta;
  };

  virtual ~ResourceDraft() = default;

  virtual std::string_view kind() const = 0;
  // Makes what is to be committed. The caller holds the resource's exclusive lock.
  virtual Sealed Seal() = 0;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_RESOURCE_STATE_H_
