#ifndef PARTITA_FORMATS_RECORDS_TFRECORD_H_
#define PARTITA_FORMATS_RECORDS_TFRECORD_H_

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace partita {

// The records of an uncompressed TFRecord file. DATA_LOSS if it is cut short or damaged.
absl::StatusOr<std::vector<std::string_view>> SplitRecords(std::string_view content);

}  // namespace partita

#endif  // PARTITA_FORMATS_RECORDS_TFRECORD_H_
