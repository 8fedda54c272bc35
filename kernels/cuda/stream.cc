// gpu::Stream and gpu::Event for CUDA. A gpu::Recording is a CUDA graph.

#include "kernels/cuda/stream.h"

#include <variant>

#include "kernels/cuda/prepared_call.h"

namespace partita::cuda {
namespace {

struct CudaEvent final : gpu::Event {
  absl::Status Synchronize() override {
    RETURN_IF_ERROR(UseGpu(device));
    return Check(cudaEventSynchronize(event.get()), "waiting for an event");
  }

  int device = 0;
  Owned<cudaEvent_t, cudaEventDestroy> event;
};

struct CudaRecording final : gpu::Recording {
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> graph;
};

class CudaStream final : public gpu::Stream {
 public:
  CudaStream(int device, bool allows_tf32, OwnedStream stream)
      : device_(device),
        stream_(std::move(stream)),
        context_{.stream = stream_.get(), .allows_tf32 = allows_tf32} {}

  absl::Status Upload(const void* from, void* to, size_t bytes) override {
    RETURN_IF_ERROR(UseGpu(device_));
    return Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream_.get()),
                 "copying to it");
  }

  absl::Status Download(const void* from, void* to, size_t bytes) override {
    RETURN_IF_ERROR(UseGpu(device_));
    return Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream_.get()),
                 "copying from it");
  }

  Prepared Prepare(const gpu::LibraryCall& call) override {
    RETURN_IF_ERROR(UseForComputing());
    return std::visit([&](const auto& kind) { return cuda::Prepare(context_, kind); }, call);
  }

  absl::Status Run(const gpu::Command& command) override {
    RETURN_IF_ERROR(UseForComputing());
    return static_cast<const CudaPreparedCall&>(*command.prepared_call).Run(context_, command);
  }

  absl::StatusOr<std::unique_ptr<gpu::Recording>> Capture(
      std::span<const gpu::Command> commands) override {
    RETURN_IF_ERROR(UseForComputing());
    // In the default mode, other threads could not allocate meanwhile.
    RETURN_IF_ERROR(Check(cudaStreamBeginCapture(stream_.get(), cudaStreamCaptureModeThreadLocal),
                          "starting to record"));
    absl::Status status;
    for (const gpu::Command& command : commands) {
      if (status.ok()) status = Run(command);
    }
    // The capture must be ended even after a failure, or the stream stays unusable.
    cudaGraph_t captured = nullptr;
    status.Update(Check(cudaStreamEndCapture(stream_.get(), &captured), "recording"));
    const Owned<cudaGraph_t, cudaGraphDestroy> graph(captured);
    auto recording = std::make_unique<CudaRecording>();
    if (status.ok())
      status =
          Create(recording->graph, "recording", cudaGraphInstantiate, captured, /*flags=*/0ULL);
    WarnIfFailed(status);
    RETURN_IF_ERROR(status);
    return recording;
  }

  absl::Status Replay(const gpu::Recording& recording) override {
    RETURN_IF_ERROR(UseGpu(device_));
    return Check(
        cudaGraphLaunch(static_cast<const CudaRecording&>(recording).graph.get(), stream_.get()),
        "replaying a recording");
  }

  absl::Status Record(gpu::Event& event) override {
    RETURN_IF_ERROR(UseGpu(device_));
    return Check(cudaEventRecord(static_cast<CudaEvent&>(event).event.get(), stream_.get()),
                 "recording an event");
  }

  absl::Status Await(const gpu::Event& event) override {
    RETURN_IF_ERROR(UseGpu(device_));
    return Check(
        cudaStreamWaitEvent(stream_.get(), static_cast<const CudaEvent&>(event).event.get(),
                            cudaEventWaitDefault),
        "ordering two streams");
  }

  absl::Status Synchronize() override {
    RETURN_IF_ERROR(UseGpu(device_));
    return Check(cudaStreamSynchronize(stream_.get()), "waiting for a stream");
  }

 private:
  // Creates the libraries' handles on first use, so that a stream that only copies has none.
  absl::Status UseForComputing() {
    RETURN_IF_ERROR(UseGpu(device_));
    if (context_.dnn != nullptr) return absl::OkStatus();
    RETURN_IF_ERROR(Create(blas_, "starting cuBLASLt", cublasLtCreate));
    RETURN_IF_ERROR(Create(dnn_, "starting cuDNN", cudnnCreate));
    RETURN_IF_ERROR(Check(cudnnSetStream(dnn_.get(), stream_.get()), "giving cuDNN a stream"));
    context_.blas = blas_.get();
    context_.dnn = dnn_.get();
    return absl::OkStatus();
  }

  const int device_;
  OwnedStream stream_;
  Owned<cublasLtHandle_t, cublasLtDestroy> blas_;
  Owned<cudnnHandle_t, cudnnDestroy> dnn_;
  Context context_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<gpu::Stream>> NewStream(int device, bool allows_tf32) {
  RETURN_IF_ERROR(UseGpu(device));
  OwnedStream stream;
  RETURN_IF_ERROR(CreateStream(stream));
  return std::make_unique<CudaStream>(device, allows_tf32, std::move(stream));
}

absl::StatusOr<std::unique_ptr<gpu::Event>> NewEvent(int device) {
  RETURN_IF_ERROR(UseGpu(device));
  auto event = std::make_unique<CudaEvent>();
  event->device = device;
  RETURN_IF_ERROR(
      Create(event->event, "making an event", cudaEventCreateWithFlags, cudaEventDisableTiming));
  return event;
}

}  // namespace partita::cuda
