#ifndef PARTITA_KERNELS_RESOURCES_TABLE_STATE_H_
#define PARTITA_KERNELS_RESOURCES_TABLE_STATE_H_

#include <memory>
#include <vector>

#include "kernels/framework/resource_state.h"
#include "kernels/ops/state/table.h"

namespace partita {

class TableState final : public ResourceState {
 public:
  static constexpr std::string_view kKind = "table";

  // The tensors have a row for each entry. The name is for messages.
  static absl::StatusOr<std::shared_ptr<const TableState>> Of(std::string_view name,
                                                              const Tensor& keys,
                                                              const Tensor& values,
                                                              bool is_mutable);

  explicit TableState(Table table) : table_(std::move(table)) {}

  std::string_view kind() const override { return kKind; }
  int64_t QuotaBytes() const override { return table_.byte_size(); }
  const Table& table() const { return table_; }

 private:
  Table table_;
};

struct TableDelta final : ResourceDelta {
  std::vector<Table::Change> changes;
};

class TableDraft final : public ResourceDraft {
 public:
  explicit TableDraft(Table table) : table_(std::move(table)) {}

  std::string_view kind() const override { return TableState::kKind; }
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

}  // namespace partita

#endif  // PARTITA_KERNELS_RESOURCES_TABLE_STATE_H_
