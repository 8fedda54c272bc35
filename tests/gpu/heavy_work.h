#ifndef PARTITA_TESTS_GPU_HEAVY_WORK_H_
#define PARTITA_TESTS_GPU_HEAVY_WORK_H_

#include <functional>
#include <memory>

#include "tests/gpu/rig.h"

namespace partita::testing {

// Large calls for timing a GPU. Each reads variables on the GPU and assigns the variable "result",
// so that only its first run copies anything.
class HeavyWork {
 public:
  using Call = std::function<absl::Status()>;

  explicit HeavyWork(std::shared_ptr<gpu::Driver> driver);

  Rig& rig() { return rig_; }

  Call Product(int side);
  // A 3x3 convolution of square images, which keep their shape.
  Call Convolution(int batch, int side, int channels);
  // Reads and writes each element once.
  Call Elementwise(int count);

 private:
  Call Prepare(const std::vector<Shape>& operands, const Body& body);

  Rig rig_;
};

}  // namespace partita::testing

#endif  // PARTITA_TESTS_GPU_HEAVY_WORK_H_
