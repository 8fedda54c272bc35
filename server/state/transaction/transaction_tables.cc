// Transaction's methods on tables.

#include "kernels/resources/table_state.h"
#include "server/state/transaction/transaction.h"
#include "tensor/errors.h"

namespace partita {

absl::StatusOr<const Table*> Transaction::ReadTable(const ResourceHandle& handle) {
  ASSIGN_OR_RETURN(const bool exists, Exists(handle));
  if (!exists) return nullptr;
  ASSIGN_OR_RETURN(const Entry* entry, TouchExisting(handle, false, TableState::kKind));
  if (entry->draft != nullptr) return &static_cast<TableDraft&>(*entry->draft).table();
  return &static_cast<const TableState&>(*entry->state).table();
}

absl::StatusOr<Table*> Transaction::ChangeTable(const ResourceHandle& handle, const Table& empty) {
  ASSIGN_OR_RETURN(Entry * entry, Touch(handle, true));
  ASSIGN_OR_RETURN(const Table* current, ReadTable(handle));
  if (entry->draft == nullptr) {
    entry->draft =
        std::make_unique<TableDraft>(current != nullptr ? current->Branch() : Table(empty.spec()));
  }
  entry->changed = true;
  return &static_cast<TableDraft&>(*entry->draft).table();
}

}  // namespace partita
