#ifndef PARTITA_KERNELS_FRAMEWORK_END_OF_SEQUENCE_H_
#define PARTITA_KERNELS_FRAMEWORK_END_OF_SEQUENCE_H_

#include <string_view>

#include "absl/status/status.h"

namespace partita {

// How an iterator says that it has no more elements, which for a program is no failure.
inline constexpr std::string_view kEndOfSequence = "End of sequence";

inline absl::Status EndOfSequence() { return absl::OutOfRangeError(kEndOfSequence); }

// Also once it names its node.
inline bool IsEndOfSequence(const absl::Status& status) {
  return absl::IsOutOfRange(status) && status.message().ends_with(kEndOfSequence);
}

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_END_OF_SEQUENCE_H_
