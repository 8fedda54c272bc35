// Gives NVRTC every kernel that the tests have generated, for sm_80 and sm_90. It needs no GPU.
//
// Usage: compile_kernels FOLDER

#include <atomic>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <thread>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "kernels/cuda/compiler.h"

namespace partita::cuda {
namespace {

namespace fs = std::filesystem;

std::string Contents(const fs::path& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

// A stamp file beside the source records which compiler has accepted it.
absl::Status Compile(const fs::path& source, int architecture) {
  ASSIGN_OR_RETURN(const Compiler compiler, Compiler::For(architecture));
  const fs::path stamp = absl::StrCat(source.string(), ".", architecture);
  if (Contents(stamp) == compiler.description()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string binary, compiler.Compile(Contents(source)));
  if (!binary.starts_with("\177ELF")) return absl::InternalError("it gave no machine code");
  std::ofstream(stamp) << compiler.description();
  return absl::OkStatus();
}

bool CompileAll(const fs::path& folder) {
  std::vector<fs::path> sources;
  for (const fs::path& path : fs::directory_iterator(folder)) {
    if (path.extension() == ".cu") sources.push_back(path);
  }
  std::atomic<size_t> next = 0;
  std::atomic<size_t> passed = 0;
  const auto work = [&] {
    for (size_t i = next++; i < sources.size(); i = next++) {
      absl::Status status = Compile(sources[i], 80);
      if (status.ok()) status = Compile(sources[i], 90);
      if (!status.ok())
        std::cerr << absl::StrCat(sources[i].string(), ": ", status.message(), "\n");
      passed += status.ok() ? 1 : 0;
    }
  };
  std::vector<std::jthread> workers(std::thread::hardware_concurrency());
  for (std::jthread& worker : workers) worker = std::jthread(work);
  workers.clear();
  std::cout << "NVRTC: " << passed << " of " << sources.size()
            << " kernels compile for sm_80 and sm_90\n";
  return !sources.empty() && passed == sources.size();
}

}  // namespace
}  // namespace partita::cuda

int main(int argc, char** argv) {
  if (argc != 2) std::cerr << "Usage: compile_kernels FOLDER\n";
  return argc == 2 && partita::cuda::CompileAll(argv[1]) ? EXIT_SUCCESS : EXIT_FAILURE;
}
