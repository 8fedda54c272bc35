#include "absl/strings/str_cat.h"
#include "kernels/gpu/all_kernels.h"
#include "tests/gpu/cases.h"
#include "tests/support/checks.h"

namespace partita::testing {
namespace {

// Runs the case twice on the device. Returns the results of both calls, and then the variables.
absl::StatusOr<Tensors> RunOn(const std::string& device, const Case& test, Rig& rig,
                              std::set<std::string>& reached) {
  Tensors args = test.inputs;
  for (int i = 0; i < test.variables; ++i) args[i] = rig.NewVariable(absl::StrCat("v", i), args[i]);
  const auto function = rig.Compile({{BuildGraph(args, test.body, device)}});
  Tensors all;
  for (int call = 0; call < 2; ++call) {
    std::shared_ptr<const Executable> plan;
    ASSIGN_OR_RETURN(const Tensors results, rig.Call(*function, args, {.plan = &plan}));
    all.insert(all.end(), results.begin(), results.end());
    for (const Step& step : plan->program().plans[0]->steps) {
      if (step.kind == Step::Kind::kGpuOp) reached.insert(step.operation->def->name);
    }
  }
  for (int i = 0; i < test.variables; ++i) all.push_back(rig.ReadVariable(absl::StrCat("v", i)));
  return all;
}

double ToleranceFor(DType dtype) {
  if (dtype == DType::kFloat32) return 1e-4;
  return dtype == DType::kFloat64 ? 1e-10 : 0;
}

}  // namespace

absl::Status CompareWithCpu(const Case& test, Rig& rig, std::set<std::string>& reached) {
  const int64_t declined = rig.gpu().counts().declined_ops;
  std::set<std::string> ops;
  ASSIGN_OR_RETURN(const Tensors expected, RunOn("/CPU:0", test, rig, ops));
  ASSIGN_OR_RETURN(const Tensors actual, RunOn("/GPU:0", test, rig, ops));
  if (ops.empty() || rig.gpu().counts().declined_ops != declined)
    return absl::InternalError("the GPU left it to the CPU");
  for (size_t i = 0; i < expected.size(); ++i) {
    const auto verdict = Equals(actual[i], expected[i], ToleranceFor(expected[i].dtype()));
    if (!verdict) return absl::InternalError(absl::StrCat("result ", i, ": ", verdict.message()));
  }
  reached.merge(ops);
  return absl::OkStatus();
}

std::vector<std::string> OpsOtherThan(const std::set<std::string>& reached) {
  std::vector<std::string> others;
  for (const auto& [op, kernel] : gpu::GpuKernels::Get().all()) {
    if (!reached.contains(op)) others.push_back(op);
  }
  return others;
}

}  // namespace partita::testing
