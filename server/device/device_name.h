#ifndef PARTITA_SERVER_DEVICE_DEVICE_NAME_H_
#define PARTITA_SERVER_DEVICE_DEVICE_NAME_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace partita {

// /job:localhost/replica:0/task:0/device:CPU:0, of which any part may be left open.
struct DeviceName {
  // Also takes the old spelling, /cpu:0, and * for a part that is open.
  static absl::StatusOr<DeviceName> Parse(std::string_view text);

  // Takes the parts that are open here from `outer`.
  DeviceName Within(const DeviceName& outer) const;
  // Whether every part that is given here is the same in `full`.
  bool Matches(const DeviceName& full) const;
  std::string ToString() const;

  std::optional<std::string> job;
  std::optional<int> replica;
  std::optional<int> task;
  std::optional<std::string> type;
  std::optional<int> index;
};

}  // namespace partita

#endif  // PARTITA_SERVER_DEVICE_DEVICE_NAME_H_
