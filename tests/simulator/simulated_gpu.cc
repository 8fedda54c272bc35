#include "tests/simulator/simulated_gpu.h"

#include <cstring>

#include "absl/log/absl_check.h"
#include "absl/status/status_macros.h"
#include "tests/simulator/host_compiler.h"
#include "tests/simulator/prepared_call.h"

namespace partita::simulator {
namespace {

// As in CUDA, queued work keeps nothing alive.
struct Launch {
  explicit Launch(gpu::Command whole)
      : prepared_call(whole.prepared_call), command(std::move(whole)) {
    command.prepared_call = nullptr;
  }

  void Run(Memory& memory) const {
    const std::shared_ptr<const gpu::PreparedCall> alive = prepared_call.lock();
    ABSL_CHECK(alive != nullptr) << "a routine was destroyed before it ran";
    std::vector<std::span<std::byte>> operands;
    operands.reserve(command.addresses);
    for (int i = 0; i < command.addresses; ++i) {
      ABSL_CHECK_EQ(command.words[i] % gpu::Driver::kAlignment, 0);
      operands.push_back(memory.From(std::bit_cast<void*>(command.words[i])));
    }
    static_cast<const PreparedCall&>(*alive).Run(operands, command);
    for (const std::span<std::byte> operand : operands) Memory::CheckGuards(operand);
  }

  std::weak_ptr<const gpu::PreparedCall> prepared_call;
  gpu::Command command;
};

struct Recording final : gpu::Recording {
  std::shared_ptr<std::vector<Launch>> launches = std::make_shared<std::vector<Launch>>();
};

}  // namespace

class SimulatedGpu::Event final : public gpu::Event {
 public:
  explicit Event(SimulatedGpu& gpu) : gpu_(gpu) {}

  absl::Status Synchronize() override {
    gpu_.scheduler_.Wait(point);
    return gpu_.MayFail();
  }

  Scheduler::Point point;

 private:
  SimulatedGpu& gpu_;
};

class SimulatedGpu::Stream final : public gpu::Stream {
 public:
  explicit Stream(SimulatedGpu& gpu) : gpu_(gpu), queue_(gpu.scheduler_.NewQueue()) {}
  ~Stream() override { gpu_.scheduler_.Wait(gpu_.scheduler_.EndOf(queue_)); }

  absl::Status Upload(const void* from, void* to, size_t bytes) override {
    return Add([&memory = gpu_.memory_, from, to, bytes] {
      std::memcpy(memory.ForCopy(to, from, bytes), from, bytes);
    });
  }

  absl::Status Download(const void* from, void* to, size_t bytes) override {
    return Add([&memory = gpu_.memory_, from, to, bytes] {
      std::memcpy(to, memory.ForCopy(from, to, bytes), bytes);
    });
  }

  absl::StatusOr<std::shared_ptr<const gpu::PreparedCall>> Prepare(
      const gpu::LibraryCall& call) override {
    RETURN_IF_ERROR(gpu_.MayFail());
    return std::visit([](const auto& kind) { return simulator::Prepare(kind); }, call);
  }

  absl::Status Run(const gpu::Command& command) override {
    return Add([&memory = gpu_.memory_, launch = Launch(command)] { launch.Run(memory); });
  }

  absl::StatusOr<std::unique_ptr<gpu::Recording>> Capture(
      std::span<const gpu::Command> commands) override {
    RETURN_IF_ERROR(gpu_.MayFail());
    auto recording = std::make_unique<Recording>();
    for (const gpu::Command& command : commands) recording->launches->emplace_back(command);
    return recording;
  }

  absl::Status Replay(const gpu::Recording& recording) override {
    const std::weak_ptr weak = static_cast<const Recording&>(recording).launches;
    return Add([&memory = gpu_.memory_, weak] {
      const auto launches = weak.lock();
      ABSL_CHECK(launches != nullptr) << "a recording was destroyed before it ran";
      for (const Launch& launch : *launches) launch.Run(memory);
    });
  }

  absl::Status Record(gpu::Event& event) override {
    RETURN_IF_ERROR(gpu_.MayFail());
    static_cast<Event&>(event).point = gpu_.scheduler_.EndOf(queue_);
    return absl::OkStatus();
  }

  absl::Status Await(const gpu::Event& event) override {
    return Add([] {}, static_cast<const Event&>(event).point);
  }

  absl::Status Synchronize() override {
    gpu_.scheduler_.Wait(gpu_.scheduler_.EndOf(queue_));
    return gpu_.MayFail();
  }

 private:
  absl::Status Add(std::function<void()> work, Scheduler::Point after = {}) {
    RETURN_IF_ERROR(gpu_.MayFail());
    gpu_.scheduler_.Add(queue_, std::move(work), after);
    return absl::OkStatus();
  }

  SimulatedGpu& gpu_;
  const int queue_;
};

absl::Status SimulatedGpu::MayFail() {
  if (calls_to_failure_ < 0) return absl::OkStatus();
  const bool fails = calls_to_failure_-- == 0;
  return fails ? absl::InternalError("a simulated fault") : absl::OkStatus();
}

absl::StatusOr<void*> SimulatedGpu::Allocate(size_t bytes) {
  RETURN_IF_ERROR(MayFail());
  return memory_.Allocate(bytes);
}

absl::StatusOr<gpu::PinnedMemory> SimulatedGpu::AllocatePinned(size_t bytes) {
  RETURN_IF_ERROR(MayFail());
  return memory_.AllocatePinned(bytes);
}

absl::StatusOr<std::unique_ptr<gpu::Stream>> SimulatedGpu::NewStream() {
  RETURN_IF_ERROR(MayFail());
  return std::make_unique<Stream>(*this);
}

absl::StatusOr<std::unique_ptr<gpu::Event>> SimulatedGpu::NewEvent() {
  RETURN_IF_ERROR(MayFail());
  return std::make_unique<Event>(*this);
}

absl::StatusOr<std::string> SimulatedGpu::Compile(const std::string& source) {
  RETURN_IF_ERROR(MayFail());
  ++compilations_;
  return CompileForHost(source);
}

absl::StatusOr<std::shared_ptr<const gpu::PreparedCall>> SimulatedGpu::Load(
    const std::string& binary) {
  RETURN_IF_ERROR(MayFail());
  return LoadHostKernel(binary);
}

}  // namespace partita::simulator

// Two, so that copies between GPUs are tried.
void partita::gpu::PartitaOpenGpus1(const DriverOptions& /*options*/, Drivers& drivers) {
  using simulator::SimulatedGpu;
  drivers = {{std::make_shared<SimulatedGpu>(), std::make_shared<SimulatedGpu>()}};
}
