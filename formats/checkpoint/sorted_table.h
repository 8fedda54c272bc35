// The sorted key-value file that indexes a checkpoint (LevelDB's table layout).

#ifndef PARTITA_FORMATS_CHECKPOINT_SORTED_TABLE_H_
#define PARTITA_FORMATS_CHECKPOINT_SORTED_TABLE_H_

#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace partita {

using SortedTable = std::map<std::string, std::string, std::less<>>;

// Verifies every block's checksum. Damage is DATA_LOSS.
absl::StatusOr<SortedTable> ParseSortedTable(std::string_view file);
std::string EncodeSortedTable(const SortedTable& table);

}  // namespace partita

#endif  // PARTITA_FORMATS_CHECKPOINT_SORTED_TABLE_H_
