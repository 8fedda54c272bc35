#include "tests/simulator/host_compiler.h"

#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"
#include "tests/simulator/prepared_call.h"

namespace partita::simulator {
namespace {

namespace fs = std::filesystem;

// A block's threads run one after the other, the last first. Two rounds of them with no barrier
// between would be a race on a GPU.
constexpr char kBefore[] = R"(
#define __global__
#define __grid_constant__
#define __launch_bounds__(threads)
#define __shared__
static thread_local long long block_index;
static thread_local int block_threads;
static thread_local bool needs_barrier;
static long long BlockIndex() { return block_index; }
static int BlockThreads() { return block_threads; }
static void SyncThreads() { needs_barrier = false; }
template <typename Body>
void ForThreads(Body body) {
  if (needs_barrier) __builtin_trap();
  for (int thread = block_threads - 1; thread >= 0; --thread) body(thread);
  needs_barrier = true;
}
static float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
static double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
#define ONE(name) \
  static float name(float x) { return __builtin_##name##f(x); } \
  static double name(double x) { return __builtin_##name(x); }
#define TWO(name) \
  static float name(float x, float y) { return __builtin_##name##f(x, y); } \
  static double name(double x, double y) { return __builtin_##name(x, y); }
ONE(sqrt) ONE(exp) ONE(expm1) ONE(log) ONE(log1p) ONE(sin) ONE(cos) ONE(tanh) ONE(erf) ONE(erfc)
ONE(floor) ONE(ceil) ONE(rint) ONE(fabs) TWO(pow) TWO(fmod)
)";

constexpr char kAfter[] = R"(
extern "C" [[gnu::visibility("default")]]
void RunGrid(const long long* words, unsigned long bytes, long long blocks, int threads) {
  Argument argument;
  if (bytes != sizeof(argument)) __builtin_trap();
  __builtin_memcpy(&argument, words, sizeof(argument));
  block_threads = threads;
  for (block_index = blocks - 1; block_index >= 0; --block_index) {
    needs_barrier = false;
    run(argument);
  }
}
)";

using RunGrid = void (*)(const int64_t* words, size_t bytes, int64_t blocks, int threads);

class HostKernel final : public PreparedCall {
 public:
  explicit HostKernel(RunGrid run) : run_(run) {}

  void Run(Operands operands, const gpu::Command& command) const override {
    ABSL_CHECK(command.blocks > 0 && command.threads > 0) << "CUDA refuses an empty grid";
    auto words = command.words;
    for (size_t i = 0; i < operands.size(); ++i)
      words[i] = std::bit_cast<int64_t>(operands[i].data());
    run_(words.data(), words.size() * sizeof(int64_t), command.blocks, command.threads);
  }

 private:
  const RunGrid run_;
};

bool Succeeds(std::vector<std::string> command) {
  std::vector<char*> words(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) words[i] = command[i].data();
  pid_t child = 0;
  int status = 0;
  return posix_spawn(&child, words[0], nullptr, nullptr, words.data(), environ) == 0 &&
         waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace

absl::StatusOr<std::string> CompileForHost(const std::string& source) {
  const std::string whole = absl::StrCat(kBefore, source, kAfter);
  const std::string stem =
      absl::StrCat(PARTITA_KERNEL_FOLDER, "/", absl::Hex(std::hash<std::string>()(whole)));
  std::string library = stem + ".so";
  if (fs::exists(library)) return library;
  // Other threads and processes may be compiling the same source, so each writes its own files
  // first.
  const std::string draft = absl::StrCat(stem, "-", std::random_device()());
  fs::create_directories(PARTITA_KERNEL_FOLDER);
  std::ofstream(draft + ".cc") << whole;
  if (!Succeeds({PARTITA_HOST_COMPILER, "-std=c++17", "-O1", "-w", "-pipe", "-fwrapv",
                 "-fno-builtin", "-fno-strict-aliasing", "-fno-exceptions", "-fvisibility=hidden",
                 "-fPIC", "-shared", "-nostdlib", draft + ".cc", "-o", draft}))
    return absl::InternalError(absl::StrCat(draft, ".cc does not compile"));
  std::ofstream(draft + ".cc") << source;
  fs::rename(draft + ".cc", stem + ".cu");
  fs::rename(draft, library);
  return library;
}

absl::StatusOr<std::shared_ptr<const gpu::PreparedCall>> LoadHostKernel(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return absl::InternalError(dlerror());
  return std::make_shared<HostKernel>(reinterpret_cast<RunGrid>(dlsym(library, "RunGrid")));
}

}  // namespace partita::simulator
