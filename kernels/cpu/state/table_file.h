// Text files that hold a key and its value on each line, as vocabularies do.

#ifndef PARTITA_KERNELS_CPU_STATE_TABLE_FILE_H_
#define PARTITA_KERNELS_CPU_STATE_TABLE_FILE_H_

#include <cstdint>
#include <string_view>
#include <utility>

#include "kernels/framework/kernel.h"
#include "kernels/ops/state/table.h"

namespace partita {

struct TableFileFormat {
  // Special values for a column's number.
  static constexpr int64_t kLineNumber = -1;
  static constexpr int64_t kWholeLine = -2;

  int64_t key_column = kWholeLine;
  int64_t value_column = kLineNumber;
  // How many lines to read, which the file must have; or -1 for all.
  int64_t lines = -1;
  // The number of the first line.
  int64_t offset = 0;
  char delimiter = '\t';
};

// The keys and the values, as vectors of the table's dtypes.
absl::StatusOr<std::pair<Tensor, Tensor>> ReadTableFile(const KernelContext& context,
                                                        const TableFileFormat& format,
                                                        const TableSpec& spec,
                                                        std::string_view path);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_STATE_TABLE_FILE_H_
