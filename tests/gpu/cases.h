// Small functions that together reach every kernel of a GPU.

#ifndef PARTITA_TESTS_GPU_CASES_H_
#define PARTITA_TESTS_GPU_CASES_H_

#include <set>
#include <string>
#include <vector>

#include "tests/gpu/rig.h"

namespace partita::testing {

struct Case {
  std::string name;
  Tensors inputs;
  Body body;
  // This many of the first inputs are the values of variables, whose handles the body gets.
  int variables = 0;
};

std::vector<Case> AllCases();

// Runs the case on the CPU and on the first GPU, with a generic and with a specialised plan if the
// rig specialises after one call. Fails if they differ or if the GPU left an op to the CPU.
// Adds the ops that ran there to `reached`.
absl::Status CompareWithCpu(const Case& test, Rig& rig, std::set<std::string>& reached);

// The ops that have a GPU kernel but are not in `reached`.
std::vector<std::string> OpsOtherThan(const std::set<std::string>& reached);

}  // namespace partita::testing

#endif  // PARTITA_TESTS_GPU_CASES_H_
