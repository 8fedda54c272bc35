#ifndef PARTITA_KERNELS_RESOURCES_TABLE_STATE_H_
#define PARTITA_KERNELS_RESOURCES_TABLE_STATE_H_

#include <memory>
#include <vector>

#include "kernels/framework/resource_access.h"
#include "kernels/resources/table.h"

namespace partita {

// A committed version of a lookup table.
class TableState final : public ResourceState {
 public:
  static constexpr ResourceKind kKind{.name = "table"};

  // Builds a table from tensors that have a row for each entry. The name is for messages.
  static absl::StatusOr<std::shared_ptr<const TableState>> Of(std::string_view name,
                                                              const Tensor& keys,
                                                              const Tensor& values,
                                                              bool is_mutable);

  explicit TableState(Table table) : table_(std::move(table)) {}

  const ResourceKind& kind() const override { return kKind; }
  bool MayHoldHandles() const override { return false; }
  int64_t QuotaBytes() const override { return table_.byte_size(); }
  const Table& table() const { return table_; }

 private:
  Table table_;
};

struct TableDelta final : ResourceDelta {
  std::vector<Table::Change> changes;
};

// A transaction's own branch of a table.
class TableDraft final : public ResourceDraft {
 public:
  explicit TableDraft(Table table) : table_(std::move(table)) {}

  const ResourceKind& kind() const override { return TableState::kKind; }
  Table& table() { return table_; }

  Sealed Seal() override {
    std::shared_ptr<TableDelta> delta;
    if (std::optional<std::vector<Table::Change>> changes = table_.TakeChanges()) {
      delta = std::make_shared<TableDelta>();
      delta->changes = *std::move(changes);
    }
    return {.state = std::make_shared<const TableState>(std::move(table_)),
            .delta = std::move(delta)};
  }

 private:
  Table table_;
};

// Returns null if the table does not exist. Both pointers are valid until the kernel returns.
absl::StatusOr<const Table*> ReadTable(ResourceAccess& resources, const ResourceHandle& handle);
// Returns the transaction's own version of the table. One that does not exist is created empty,
// with that spec.
absl::StatusOr<Table*> ChangeTable(ResourceAccess& resources, const ResourceHandle& handle,
                                   const TableSpec& spec);

}  // namespace partita

#endif  // PARTITA_KERNELS_RESOURCES_TABLE_STATE_H_
