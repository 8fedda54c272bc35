// Transaction's methods on variables.

#include "kernels/tensor/errors.h"
#include "server/state/transaction.h"
#include "server/state/variable.h"

namespace partita {
namespace {

constexpr std::string_view kVariable = VariableState::kKind;

VariableDraft& AsVariable(const std::unique_ptr<Draft>& draft) {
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
  if (entry->draft != nullptr) return AsVariable(entry->draft).Read(*options_.allocator);
  return AsVariable(entry->state).Read(*options_.allocator);
}

absl::StatusOr<Tensor> Transaction::TakeVariable(const ResourceHandle& handle) {
  ASSIGN_OR_RETURN(const Entry* entry, TouchExisting(handle, true, kVariable));
  if (entry->draft != nullptr) return AsVariable(entry->draft).Take(*options_.allocator);
  return AsVariable(entry->state).Read(*options_.allocator);
}

absl::Status Transaction::AssignVariable(const ResourceHandle& handle, Tensor value) {
  ASSIGN_OR_RETURN(Entry * entry, Touch(handle, true));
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
    AsVariable(entry->draft).ReadRows(rows, values);
  } else {
    AsVariable(entry->state).ReadRows(rows, values);
  }
  return absl::OkStatus();
}

absl::Status Transaction::WriteRows(const ResourceHandle& handle, std::span<const int64_t> rows,
                                    const Tensor& values) {
  ASSIGN_OR_RETURN(Entry * entry, TouchExisting(handle, true, kVariable));
  if (values.size() == 0) return absl::OkStatus();
  if (entry->draft == nullptr) {
    entry->draft = std::make_unique<VariableDraft>(
        std::static_pointer_cast<const VariableState>(entry->state));
  }
  entry->changed = true;
  return AsVariable(entry->draft).WriteRows(rows, values, *options_.allocator);
}

}  // namespace partita
