// Conversions that all Prometheus metrics share.

#ifndef PARTITA_SERVER_API_METRIC_VALUES_H_
#define PARTITA_SERVER_API_METRIC_VALUES_H_

#include <chrono>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "formats/io/bytes.h"

namespace partita {

// Turns a name that a client chose into a label value: short UTF-8 that differs from the labels of
// other names.
inline std::string LabelOf(std::string_view name) {
  constexpr size_t kMaxBytes = 120;
  if (name.size() <= kMaxBytes && IsUtf8(name)) return std::string(name);
  return absl::StrCat(EscapeInvalidUtf8(name.substr(0, kMaxBytes)), "…", absl::Hex(Crc32c(name)));
}

inline double Seconds(std::chrono::nanoseconds time) {
  return std::chrono::duration<double>(time).count();
}

}  // namespace partita

#endif  // PARTITA_SERVER_API_METRIC_VALUES_H_
