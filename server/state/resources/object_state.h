#ifndef PARTITA_SERVER_STATE_RESOURCES_OBJECT_STATE_H_
#define PARTITA_SERVER_STATE_RESOURCES_OBJECT_STATE_H_

#include <memory>
#include <utility>

#include "kernels/framework/resource_state.h"
#include "kernels/framework/services.h"
#include "tensor/reference_tracer.h"

namespace partita {

// Only the attempt that made the object changes it, and nobody else sees it until that has ended.
struct ObjectState final : ResourceState {
  static constexpr std::string_view kKind = "resource of another kind";

  explicit ObjectState(std::shared_ptr<ResourceObject> own) : object(std::move(own)) {}

  std::string_view kind() const override { return kKind; }
  bool MayHoldHandles() const override { return true; }
  void Trace(ReferenceTracer& tracer) const override { tracer.AddShared(object); }

  const std::shared_ptr<ResourceObject> object;
};

struct ObjectDraft final : ResourceDraft {
  explicit ObjectDraft(const ObjectState& committed) : object(committed.object->Copy()) {}

  std::string_view kind() const override { return ObjectState::kKind; }
  Sealed Seal() override { return {.state = std::make_shared<const ObjectState>(object)}; }

  const std::shared_ptr<ResourceObject> object;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_RESOURCES_OBJECT_STATE_H_
