#include "tests/support/checks.h"

#include "absl/strings/match.h"
#include "tensor/dispatch.h"
#include "tensor/summary.h"

namespace partita::testing {
namespace {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

Complex128 ElementAt(const Tensor& tensor, int64_t index) {
  Complex128 value;
  Visit<PlainTypes>(tensor.dtype(), [&]<typename T>() {
    value = ConvertElement<Complex128>(tensor.data<T>()[index]);
  });
  return value;
}

bool Near(Complex128 got, Complex128 want, double tolerance) {
  if (std::isnan(std::norm(want))) return std::isnan(std::norm(got));
  if (std::isinf(std::abs(want))) return got == want;
  return std::abs(got - want) <= tolerance * (1 + std::abs(want));
}

std::string Describe(const Tensor& tensor) {
  return absl::StrCat(tensor.dtype(), tensor.shape(), " ", Summarize(tensor, 16));
}

}  // namespace

AssertionResult IsOk(const absl::Status& status) {
  return status.ok() ? AssertionSuccess() : AssertionFailure() << status;
}

AssertionResult Fails(const absl::Status& status, absl::StatusCode code, std::string_view word) {
  if (status.code() == code && absl::StrContains(status.message(), word)) return AssertionSuccess();
  return AssertionFailure() << "got " << status << ", wanted " << code << " with '" << word << "'";
}

AssertionResult Equals(const absl::StatusOr<Tensor>& got, const Tensor& want, double tolerance) {
  if (!got.ok()) return AssertionFailure() << got.status();
  if (Identical(*got, want)) return AssertionSuccess();
  if (tolerance == 0 || got->dtype() != want.dtype() || got->shape() != want.shape() ||
      !IsPlain(want.dtype())) {
    return AssertionFailure() << "got " << Describe(*got) << ", wanted " << Describe(want);
  }
  for (int64_t i = 0; i < want.size(); ++i) {
    if (!Near(ElementAt(*got, i), ElementAt(want, i), tolerance)) {
      return AssertionFailure() << "element " << i << " is " << ElementToString(*got, i)
                                << ", wanted " << ElementToString(want, i);
    }
  }
  return AssertionSuccess();
}

AssertionResult Equals(const absl::StatusOr<std::vector<Tensor>>& got, const Tensor& want,
                       double tolerance) {
  if (!got.ok()) return AssertionFailure() << got.status();
  if (got->empty()) return AssertionFailure() << "there are no results";
  return Equals(got->front(), want, tolerance);
}

}  // namespace partita::testing
