// Transaction's methods on variables.

#include "kernels/ops/control/tensor_list.h"
#include "kernels/resources/variable_state.h"
#include "server/state/transaction/transaction.h"
#include "tensor/errors.h"

namespace partita {
namespace {

constexpr std::string_view kVariable = VariableState::kKind;

VariableDraft& AsVariable(const std::unique_ptr<ResourceDraft>& draft) {
  return static_cast<VariableDraft&>(*draft);
}

const VariableState& AsVariable(const std::shared_ptr<const ResourceState>& state) {
  return static_cast<const VariableState&>(*state);
}

}  // namespace

Transaction::Claimed Transaction::FindClaimed(const ResourceHandle& handle) const {
  const auto found = entries_.find(
      handle.target != nullptr ? handle.target.get() : options_.resolver->CellOf(handle).get());
  if (found == entries_.end()) return {};
  const Entry& entry = found->second;
  return {.cell = entry.cell.get(),
          .variable = entry.kind() == kVariable ? &AsVariable(entry.state) : nullptr};
}

absl::StatusOr<Tensor> Transaction::DescribeVariable(const ResourceHandle& handle) {
  ASSIGN_OR_RETURN(const Entry* entry, TouchExisting(handle, false, kVariable));
  if (entry->draft != nullptr) return AsVariable(entry->draft).description();
  return Tensor::Described(AsVariable(entry->state).dtype(), AsVariable(entry->state).shape());
}

absl::StatusOr<Tensor> Transaction::ReadVariable(const ResourceHandle& handle) {
  ASSIGN_OR_RETURN(const Entry* entry, TouchExisting(handle, false, kVariable));
  if (entry->draft == nullptr) return AsVariable(entry->state).ReadOnHost(*options_.allocator);
  ASSIGN_OR_RETURN(Tensor value, AsVariable(entry->draft).Read(*options_.allocator));
  return ToHost(std::move(value), *options_.allocator);
}

absl::StatusOr<Tensor> Transaction::ReadVariableOn(const ResourceHandle& handle,
                                                   DeviceStream& stream) {
  ASSIGN_OR_RETURN(const Entry* entry, TouchExisting(handle, false, kVariable));
  if (entry->draft == nullptr) return AsVariable(entry->state).ReadOn(stream, *options_.allocator);
  ASSIGN_OR_RETURN(Tensor value, AsVariable(entry->draft).Read(*options_.allocator));
  return ToDevice(std::move(value), stream, *options_.allocator);
}

absl::StatusOr<bool> Transaction::IsVariableOn(const ResourceHandle& handle,
                                               const DeviceStream& stream) {
  ASSIGN_OR_RETURN(const Entry* entry, TouchExisting(handle, false, kVariable));
  return entry->draft != nullptr ? AsVariable(entry->draft).IsOn(stream)
                                 : AsVariable(entry->state).IsOn(stream);
}

absl::StatusOr<Tensor> Transaction::TakeVariable(const ResourceHandle& handle) {
  ASSIGN_OR_RETURN(const Entry* entry, TouchExisting(handle, true, kVariable));
  if (entry->draft == nullptr) return AsVariable(entry->state).Read(*options_.allocator);
  RETURN_IF_ERROR(AsVariable(entry->draft).MoveToHost(*options_.allocator));
  return AsVariable(entry->draft).Take(*options_.allocator);
}

absl::Status Transaction::CheckStorable(const Cell& cell, const Tensor& value) {
  const auto holds_dataset = [](const Variant& element) {
    const auto* bag = dynamic_cast<const TensorBag*>(element.get());
    return bag != nullptr && bag->HoldsDataset();
  };
  if (value.dtype() != DType::kVariant ||
      std::ranges::none_of(value.values<Variant>(), holds_dataset) ||
      store_.DurabilityOf(cell.container()) == Durability::kOff)
    return absl::OkStatus();
  return FailedPrecondition("variable '", cell.name(),
                            "' is stored, and a dataset cannot be; use an anonymous variable, an "
                            "isolated session, or a container whose durability is off");
}

absl::Status Transaction::AssignVariable(const ResourceHandle& handle, Tensor value) {
  ASSIGN_OR_RETURN(Entry * entry, Touch(handle, true));
  RETURN_IF_ERROR(CheckStorable(*entry->cell, value));
  if (!entry->kind().empty() && entry->kind() != DamagedState::kKind) {
    ASSIGN_OR_RETURN(const Tensor current, DescribeVariable(handle));
    if (current.dtype() != value.dtype()) {
      return InvalidArgument("variable '", handle.name, "' holds ", current.dtype(),
                             ", so it cannot be given ", value.dtype());
    }
  }
  if (entry->draft == nullptr) {
    entry->draft = std::make_unique<VariableDraft>(std::move(value));
  } else {
    AsVariable(entry->draft).Assign(std::move(value));
  }
  entry->changed = true;
  return absl::OkStatus();
}

absl::Status Transaction::ReadRows(const ResourceHandle& handle, std::span<const int64_t> rows,
                                   Tensor& values) {
  ASSIGN_OR_RETURN(const Entry* entry, TouchExisting(handle, false, kVariable));
  if (entry->draft != nullptr) {
    RETURN_IF_ERROR(AsVariable(entry->draft).MoveToHost(*options_.allocator));
    AsVariable(entry->draft).ReadRows(rows, values);
  } else if (AsVariable(entry->state).is_on_host()) {
    AsVariable(entry->state).ReadRows(rows, values);
  } else {
    ASSIGN_OR_RETURN(const Tensor whole, ReadVariable(handle));
    GatherRows(whole, rows, values);
  }
  return absl::OkStatus();
}

absl::Status Transaction::WriteRows(const ResourceHandle& handle, std::span<const int64_t> rows,
                                    const Tensor& values) {
  ASSIGN_OR_RETURN(Entry * entry, TouchExisting(handle, true, kVariable));
  if (values.size() == 0) return absl::OkStatus();
  RETURN_IF_ERROR(CheckStorable(*entry->cell, values));
  if (entry->draft != nullptr) {
    RETURN_IF_ERROR(AsVariable(entry->draft).MoveToHost(*options_.allocator));
  } else if (AsVariable(entry->state).is_on_host() && !entry->state->MayHoldHandles()) {
    entry->draft = std::make_unique<VariableDraft>(
        std::static_pointer_cast<const VariableState>(entry->state));
  } else {
    // Patches lie over host memory, so the variable moves there. Nor can they be traced.
    ASSIGN_OR_RETURN(Tensor whole, AsVariable(entry->state).ReadOnHost(*options_.allocator));
    entry->draft = std::make_unique<VariableDraft>(std::move(whole));
  }
  entry->changed = true;
  return AsVariable(entry->draft).WriteRows(rows, values, *options_.allocator);
}

}  // namespace partita
