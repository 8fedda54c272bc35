#include "kernels/resources/table_state.h"

#include "tensor/errors.h"
#include "tensor/heap_guard.h"

namespace partita {

absl::StatusOr<std::shared_ptr<const TableState>> TableState::Of(std::string_view name,
                                                                 const Tensor& keys,
                                                                 const Tensor& values,
                                                                 bool is_mutable) {
  const bool has_keys = keys.rank() == 1 || (keys.rank() == 2 && keys.dim(1) > 0);
  if (!has_keys || values.rank() == 0 || values.dim(0) != keys.dim(0))
    return InvalidArgument("the keys and values of table '", name, "' do not match");
  // An entry takes far more memory than its row does.
  constexpr size_t kBytesPerEntry = 128;
  if (!HeapGuard::Fits(keys.dim(0) * kBytesPerEntry + values.byte_size()))
    return HeapGuard::Exhausted();
  TableSpec spec;
  spec.key_dtype = keys.dtype();
  spec.value_dtype = values.dtype();
  spec.key_shape = keys.shape().From(1);
  spec.value_shape = values.shape().From(1);
  spec.is_mutable = is_mutable;
  Table table(spec);
  table.PutAll(keys, values);
  return std::make_shared<const TableState>(std::move(table));
}

absl::StatusOr<const Table*> ReadTable(ResourceAccess& resources, const ResourceHandle& handle) {
  ASSIGN_OR_RETURN(const bool exists, resources.Exists(handle));
  if (!exists) return nullptr;
  ASSIGN_OR_RETURN(const ResourceSlot* slot,
                   resources.OpenExisting(handle, AccessMode::kRead, TableState::kKind));
  if (auto* draft = slot->draft_as<TableDraft>()) return &draft->table();
  return &slot->state_as<TableState>().table();
}

absl::StatusOr<Table*> ChangeTable(ResourceAccess& resources, const ResourceHandle& handle,
                                   const TableSpec& spec) {
  ASSIGN_OR_RETURN(ResourceSlot * slot, resources.Open(handle, AccessMode::kWrite));
  ASSIGN_OR_RETURN(const Table* current, ReadTable(resources, handle));
  if (auto* draft = slot->draft_as<TableDraft>()) return &draft->table();
  return &slot->StartDraft<TableDraft>(current != nullptr ? current->Branch() : Table(spec))
              ->table();
}

}  // namespace partita
