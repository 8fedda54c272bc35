#ifndef PARTITA_KERNELS_FRAMEWORK_END_OF_SEQUENCE_H_
#define PARTITA_KERNELS_FRAMEWORK_END_OF_SEQUENCE_H_

#include <string_view>

#include "absl/status/status.h"

namespace partita {

// The status with which an iterator reports that it has no more elements. Programs expect it, so it
// does not count as a failure.
inline constexpr std::string_view kEndOfSequence = "End of sequence";

inline absl::Status EndOfSequence() { return absl::OutOfRangeError(kEndOfSequence); }

// This also recognises the status after a node's name has been put before its message.
inline bool IsEndOfSequence(const absl::Status& status) {
  return absl::IsOutOfRange(status) && status.message().ends_with(kEndOfSequence);
}

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_END_OF_SEQUENCE_H_
