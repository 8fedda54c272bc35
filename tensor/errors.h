// Shorthands that build an error status by concatenating the parts of its message.

#ifndef PARTITA_TENSOR_ERRORS_H_
#define PARTITA_TENSOR_ERRORS_H_

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace partita {

// Kept out of line and cold, so that a check costs its caller one branch.
template <typename... Parts>
[[gnu::cold, gnu::noinline]] absl::Status Error(absl::StatusCode code, const Parts&... parts) {
  return absl::Status(code, absl::StrCat(parts...));
}

template <typename... Parts>
absl::Status InvalidArgument(const Parts&... parts) {
  return Error(absl::StatusCode::kInvalidArgument, parts...);
}

template <typename... Parts>
absl::Status NotFound(const Parts&... parts) {
  return Error(absl::StatusCode::kNotFound, parts...);
}

template <typename... Parts>
absl::Status AlreadyExists(const Parts&... parts) {
  return Error(absl::StatusCode::kAlreadyExists, parts...);
}

template <typename... Parts>
absl::Status FailedPrecondition(const Parts&... parts) {
  return Error(absl::StatusCode::kFailedPrecondition, parts...);
}

template <typename... Parts>
absl::Status OutOfRange(const Parts&... parts) {
  return Error(absl::StatusCode::kOutOfRange, parts...);
}

template <typename... Parts>
absl::Status PermissionDenied(const Parts&... parts) {
  return Error(absl::StatusCode::kPermissionDenied, parts...);
}

template <typename... Parts>
absl::Status ResourceExhausted(const Parts&... parts) {
  return Error(absl::StatusCode::kResourceExhausted, parts...);
}

template <typename... Parts>
absl::Status Unimplemented(const Parts&... parts) {
  return Error(absl::StatusCode::kUnimplemented, parts...);
}

template <typename... Parts>
absl::Status DataLoss(const Parts&... parts) {
  return Error(absl::StatusCode::kDataLoss, parts...);
}

// Returns the status with `context: ` in front of its message. An OK status stays OK.
template <typename... Parts>
absl::Status WithContext(const absl::Status& status, const Parts&... context) {
  if (status.ok()) return status;
  return Error(status.code(), context..., ": ", status.message());
}

}  // namespace partita

#endif  // PARTITA_TENSOR_ERRORS_H_
