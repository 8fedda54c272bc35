// Checks on statuses and tensors, for EXPECT_TRUE.

#ifndef PARTITA_TESTS_SUPPORT_CHECKS_H_
#define PARTITA_TESTS_SUPPORT_CHECKS_H_

#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "tensor/tensor.h"

namespace partita::testing {

::testing::AssertionResult IsOk(const absl::Status& status);

// Failed with that code, and with `word` in the message.
::testing::AssertionResult Fails(const absl::Status& status, absl::StatusCode code,
                                 std::string_view word);
template <typename T>
::testing::AssertionResult Fails(const absl::StatusOr<T>& result, absl::StatusCode code,
                                 std::string_view word) {
  return Fails(result.status(), code, word);
}

// Same dtype and shape, and every element within tolerance * (1 + |want|).
// NaN equals NaN. With no tolerance, the tensors must be Identical.
::testing::AssertionResult Equals(const absl::StatusOr<Tensor>& got, const Tensor& want,
                                  double tolerance = 0);
// The same for the first of several results.
::testing::AssertionResult Equals(const absl::StatusOr<std::vector<Tensor>>& got,
                                  const Tensor& want, double tolerance = 0);

}  // namespace partita::testing

#endif  // PARTITA_TESTS_SUPPORT_CHECKS_H_
