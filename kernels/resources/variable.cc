#include "kernels/resources/variable.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "kernels/ops/control/tensor_list.h"
#include "kernels/resources/variable_state.h"
#include "tensor/errors.h"

namespace partita {
namespace {

absl::StatusOr<ResourceSlot*> OpenVariable(ResourceAccess& resources, const ResourceHandle& handle,
                                           AccessMode mode = AccessMode::kRead) {
  return resources.OpenExisting(handle, mode, VariableState::kKind);
}

absl::Status CheckStorable(const ResourceAccess& resources, const ResourceHandle& handle,
                           const Tensor& value) {
  const auto holds_dataset = [](const Variant& element) {
    const auto* bag = dynamic_cast<const CompositeVariant*>(element.get());
    return bag != nullptr && bag->HoldsDataset();
  };
  if (value.dtype() != DType::kVariant ||
      std::ranges::none_of(value.values<Variant>(), holds_dataset) || !resources.IsDurable(handle))
    return absl::OkStatus();
  return FailedPrecondition("variable '", handle.name,
                            "' is stored, and a dataset cannot be; use an anonymous variable, an "
                            "isolated session, or a container whose durability is off");
}

}  // namespace

absl::StatusOr<Tensor> DescribeVariable(ResourceAccess& resources, const ResourceHandle& handle) {
  ASSIGN_OR_RETURN(const ResourceSlot* slot, OpenVariable(resources, handle));
  if (const auto* draft = slot->draft_as<VariableDraft>()) return draft->description();
  const auto& state = slot->state_as<VariableState>();
  return Tensor::MetadataOnly(state.dtype(), state.shape());
}

absl::StatusOr<Tensor> ReadVariable(ResourceAccess& resources, const ResourceHandle& handle) {
  ASSIGN_OR_RETURN(const ResourceSlot* slot, OpenVariable(resources, handle));
  Allocator& allocator = resources.allocator();
  auto* draft = slot->draft_as<VariableDraft>();
  if (draft == nullptr) return slot->state_as<VariableState>().ReadOnHost(allocator);
  ASSIGN_OR_RETURN(Tensor value, draft->Read(allocator));
  return ToHost(std::move(value), allocator);
}

absl::StatusOr<Tensor> ReadVariableOn(ResourceAccess& resources, const ResourceHandle& handle,
                                      DeviceStream& stream) {
  ASSIGN_OR_RETURN(const ResourceSlot* slot, OpenVariable(resources, handle));
  Allocator& allocator = resources.allocator();
  auto* draft = slot->draft_as<VariableDraft>();
  if (draft == nullptr) return slot->state_as<VariableState>().ReadOn(stream, allocator);
  ASSIGN_OR_RETURN(Tensor value, draft->Read(allocator));
  return ToDevice(std::move(value), stream, allocator);
}

absl::StatusOr<bool> IsVariableOn(ResourceAccess& resources, const ResourceHandle& handle,
                                  const DeviceStream& stream) {
  ASSIGN_OR_RETURN(const ResourceSlot* slot, OpenVariable(resources, handle));
  const auto* draft = slot->draft_as<VariableDraft>();
  return draft != nullptr ? draft->IsOn(stream) : slot->state_as<VariableState>().IsOn(stream);
}

absl::Status AssignVariable(ResourceAccess& resources, const ResourceHandle& handle, Tensor value) {
  ASSIGN_OR_RETURN(ResourceSlot * slot, resources.Open(handle, AccessMode::kWrite));
  RETURN_IF_ERROR(CheckStorable(resources, handle, value));
  if (slot->exists() && slot->kind() != &DamagedState::kKind) {
    ASSIGN_OR_RETURN(const Tensor current, DescribeVariable(resources, handle));
    if (current.dtype() != value.dtype()) {
      return InvalidArgument("variable '", handle.name, "' holds ", current.dtype(),
                             ", so it cannot be given ", value.dtype());
    }
  }
  if (auto* draft = slot->draft_as<VariableDraft>()) {
    draft->Assign(std::move(value));
  } else {
    slot->StartDraft<VariableDraft>(std::move(value));
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> TakeVariable(ResourceAccess& resources, const ResourceHandle& handle) {
  ASSIGN_OR_RETURN(const ResourceSlot* slot, OpenVariable(resources, handle, AccessMode::kWrite));
  Allocator& allocator = resources.allocator();
  auto* draft = slot->draft_as<VariableDraft>();
  if (draft == nullptr) return slot->state_as<VariableState>().Read(allocator);
  RETURN_IF_ERROR(draft->MoveToHost(allocator));
  return draft->Take(allocator);
}

absl::Status ReadVariableRows(ResourceAccess& resources, const ResourceHandle& handle,
                              std::span<const int64_t> rows, Tensor& values) {
  ASSIGN_OR_RETURN(const ResourceSlot* slot, OpenVariable(resources, handle));
  if (auto* draft = slot->draft_as<VariableDraft>()) {
    RETURN_IF_ERROR(draft->MoveToHost(resources.allocator()));
    draft->ReadRows(rows, values);
  } else if (const auto& state = slot->state_as<VariableState>(); state.is_on_host()) {
    state.ReadRows(rows, values);
  } else {
    ASSIGN_OR_RETURN(const Tensor whole, state.ReadOnHost(resources.allocator()));
    GatherRows(whole, rows, values);
  }
  return absl::OkStatus();
}

absl::Status WriteVariableRows(ResourceAccess& resources, const ResourceHandle& handle,
                               std::span<const int64_t> rows, const Tensor& values) {
  ASSIGN_OR_RETURN(ResourceSlot * slot, OpenVariable(resources, handle, AccessMode::kWrite));
  if (values.size() == 0) return absl::OkStatus();
  RETURN_IF_ERROR(CheckStorable(resources, handle, values));
  Allocator& allocator = resources.allocator();
  auto* draft = slot->draft_as<VariableDraft>();
  if (draft != nullptr) {
    RETURN_IF_ERROR(draft->MoveToHost(allocator));
  } else if (const auto& state = slot->state_as<VariableState>();
             state.is_on_host() && !state.MayHoldHandles()) {
    draft = slot->StartDraft<VariableDraft>(
        std::static_pointer_cast<const VariableState>(slot->state()));
  } else {
    // A patch applies only to host memory, and the cycle collector cannot trace handles in one. So
    // the draft starts from the whole value, on the host.
    ASSIGN_OR_RETURN(Tensor whole, state.ReadOnHost(allocator));
    draft = slot->StartDraft<VariableDraft>(std::move(whole));
  }
  return draft->WriteRows(rows, values, allocator);
}

}  // namespace partita
