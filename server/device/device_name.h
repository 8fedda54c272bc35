#ifndef PARTITA_SERVER_DEVICE_DEVICE_NAME_H_
#define PARTITA_SERVER_DEVICE_DEVICE_NAME_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace partita {

// A device name such as /job:localhost/replica:0/task:0/device:CPU:0. Any part may be unspecified.
struct DeviceName {
  // Also accepts the old spelling /cpu:0, and * for an unspecified part.
  static absl::StatusOr<DeviceName> Parse(std::string_view text);

  // Returns this name with its unspecified parts filled in from `outer`.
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
