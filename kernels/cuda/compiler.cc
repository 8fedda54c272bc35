#include "kernels/cuda/compiler.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "kernels/cuda/status.h"

namespace partita::cuda {
namespace {

nvrtcResult DestroyProgram(nvrtcProgram program) { return nvrtcDestroyProgram(&program); }

absl::StatusOr<std::string> Read(nvrtcProgram program,
                                 nvrtcResult (*get_size)(nvrtcProgram, size_t*),
                                 nvrtcResult (*get)(nvrtcProgram, char*)) {
  size_t size = 0;
  RETURN_IF_ERROR(Check(get_size(program, &size), "measuring NVRTC's output"));
  std::string bytes(size, '\0');
  RETURN_IF_ERROR(Check(get(program, bytes.data()), "reading NVRTC's output"));
  return bytes;
}

}  // namespace

absl::StatusOr<Compiler> Compiler::For(int architecture) {
  int count = 0;
  RETURN_IF_ERROR(Check(nvrtcGetNumSupportedArchs(&count), "counting NVRTC's targets"));
  std::vector<int> ascending(count);
  RETURN_IF_ERROR(Check(nvrtcGetSupportedArchs(ascending.data()), "listing NVRTC's targets"));
  const auto newer = std::ranges::upper_bound(ascending, architecture);
  if (newer == ascending.begin()) {
    return absl::FailedPreconditionError(
        absl::StrCat("compute capability ", architecture / 10.0, " is too old for this CUDA"));
  }
  const int target = *std::prev(newer);
  int major = 0;
  int minor = 0;
  RETURN_IF_ERROR(Check(nvrtcVersion(&major, &minor), "reading NVRTC's version"));

  Compiler compiler;
  compiler.gives_ptx_ = target != architecture;
  // Denormals are flushed, as on the CPU. Division and square roots stay exact.
  compiler.options_ = {
      absl::StrCat("--gpu-architecture=", compiler.gives_ptx_ ? "compute_" : "sm_", target),
      "--std=c++17", "--device-as-default-execution-space", "--ftz=true"};
  compiler.description_ =
      absl::StrCat("NVRTC ", major, ".", minor, " ", absl::StrJoin(compiler.options_, " "));
  return compiler;
}

absl::StatusOr<std::string> Compiler::Compile(const std::string& source) const {
  Owned<nvrtcProgram, DestroyProgram> program;
  RETURN_IF_ERROR(Create(program, "starting NVRTC", nvrtcCreateProgram, source.c_str(), "kernel.cu",
                         /*headers=*/0, nullptr, nullptr));
  std::vector<const char*> options(options_.size());
  std::ranges::transform(options_, options.begin(), &std::string::c_str);
  const nvrtcResult result =
      nvrtcCompileProgram(program.get(), static_cast<int>(options.size()), options.data());
  if (result != NVRTC_SUCCESS) {
    ASSIGN_OR_RETURN(const std::string log,
                     Read(program.get(), nvrtcGetProgramLogSize, nvrtcGetProgramLog));
    return Check(result, absl::StrCat("compiling a kernel (", log.substr(0, log.find('\0')), ")"));
  }
  return gives_ptx_ ? Read(program.get(), nvrtcGetPTXSize, nvrtcGetPTX)
                    : Read(program.get(), nvrtcGetCUBINSize, nvrtcGetCUBIN);
}

}  // namespace partita::cuda
