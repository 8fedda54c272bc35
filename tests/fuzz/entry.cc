// libFuzzer's entry. $PARTITA_FUZZ_TARGET names the target.

#include <cstdlib>

#include "absl/log/absl_check.h"
#include "absl/log/globals.h"
#include "tests/fuzz/targets.h"

namespace {

partita::testing::FuzzTarget ChooseTarget() {
  // Protobuf logs about input that it cannot parse.
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  const char* name = std::getenv("PARTITA_FUZZ_TARGET");
  const auto& targets = partita::testing::FuzzTargets();
  ABSL_QCHECK(name != nullptr && targets.contains(name)) << "$PARTITA_FUZZ_TARGET names no target";
  return targets.at(name);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const partita::testing::FuzzTarget target = ChooseTarget();
  target({reinterpret_cast<const char*>(data), size});
  return 0;
}
