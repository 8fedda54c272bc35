#ifndef PARTITA_SERVER_RPC_FLAGS_H_
#define PARTITA_SERVER_RPC_FLAGS_H_

#include "absl/flags/flag.h"
#include "absl/status/statusor.h"
#include "kernels/tensor/errors.h"

namespace partita {

template <typename T>
absl::StatusOr<T> FlagInRange(const absl::Flag<T>& flag, T least, T most) {
  const T value = absl::GetFlag(flag);
  if (value >= least && value <= most) return value;
  return InvalidArgument("--", flag.Name(), " is ", value, ", but must be from ", least, " to ",
                         most);
}

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_FLAGS_H_
