// A GPU made of host threads, on which the real placement, copy and lifetime code is tested.
// Its memory cannot be reached from the host, and its streams run late and in any allowed order.
// It aborts the process when one of the driver's rules is broken.

#ifndef PARTITA_TESTS_SIMULATOR_SIMULATED_GPU_H_
#define PARTITA_TESTS_SIMULATOR_SIMULATED_GPU_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "kernels/gpu/driver.h"
#include "tests/simulator/memory.h"
#include "tests/simulator/scheduler.h"

namespace partita::simulator {

class SimulatedGpu final : public gpu::Driver {
 public:
  explicit SimulatedGpu(size_t memory_bytes = size_t{4} << 30) : memory_(memory_bytes) {}

  // Lets this many of the driver's calls succeed, and fails the next. With a negative number, none
  // fails.
  void FailAfter(int64_t calls) { calls_to_failure_ = calls; }
  bool is_failure_pending() const { return calls_to_failure_ >= 0; }
  int64_t compilations() const { return compilations_; }

  std::string description() const override { return "a simulated GPU"; }
  size_t memory_bytes() const override { return memory_.capacity(); }
  absl::StatusOr<void*> Allocate(size_t bytes) override;
  void Free(void* address) override { memory_.Free(address); }
  absl::StatusOr<gpu::PinnedMemory> AllocatePinned(size_t bytes) override;
  absl::StatusOr<std::unique_ptr<gpu::Stream>> NewStream() override;
  absl::StatusOr<std::unique_ptr<gpu::Event>> NewEvent() override;
  std::string compiler() const override { return "the host's"; }
  absl::StatusOr<std::string> Compile(const std::string& source) override;
  absl::StatusOr<std::shared_ptr<const gpu::PreparedCall>> Load(const std::string& binary) override;

 private:
  class Event;
  class Stream;

  absl::Status MayFail();

  Memory memory_;
  Scheduler scheduler_;
  std::atomic<int64_t> calls_to_failure_ = -1;
  std::atomic<int64_t> compilations_ = 0;
};

}  // namespace partita::simulator

#endif  // PARTITA_TESTS_SIMULATOR_SIMULATED_GPU_H_
