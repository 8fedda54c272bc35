#ifndef PARTITA_KERNELS_CUDA_COMPILER_H_
#define PARTITA_KERNELS_CUDA_COMPILER_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace partita::cuda {

// Compiles kernels with NVRTC, which needs no GPU. Thread-safe.
class Compiler {
 public:
  // Makes a compiler for a compute capability such as 80 or 90.
  static absl::StatusOr<Compiler> For(int architecture);

  // NVRTC's version and the options that it is given.
  const std::string& description() const { return description_; }
  // Returns machine code, or PTX for a GPU that is newer than NVRTC.
  absl::StatusOr<std::string> Compile(const std::string& source) const;

 private:
  std::string description_;
  std::vector<std::string> options_;
  bool gives_ptx_ = false;
};

}  // namespace partita::cuda

#endif  // PARTITA_KERNELS_CUDA_COMPILER_H_
