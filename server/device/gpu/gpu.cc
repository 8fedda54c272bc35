#include "server/device/gpu/gpu.h"

#include <chrono>

#include "tensor/errors.h"

namespace partita::gpu {
namespace {

// How often a call that waits for streams checks whether it has been cancelled.
constexpr std::chrono::milliseconds kCancellationPoll(10);

}  // namespace

absl::StatusOr<Tensor> DeviceConstant::Get(GpuStreams& streams) {
  const std::lock_guard lock(mutex_);
  if (!copy_.valid()) {
    ASSIGN_OR_RETURN(copy_, streams.UploadShared(constant_));
  }
  return copy_;
}

Gpu::Gpu(std::shared_ptr<Driver> driver, const Options& options)
    : driver_(std::move(driver)),
      pool_(*driver_,
            options.memory_bytes > 0 ? options.memory_bytes : driver_->memory_bytes() / 10 * 9),
      kernels_(*driver_, options.kernel_folder) {}

absl::StatusOr<Gpu::Lease> Gpu::TakeStreams(const Cancellation& cancellation) {
  std::unique_lock lock(mutex_);
  while (idle_stream_sets_.empty() && stream_sets_.size() == kMaxStreamSets) {
    RETURN_IF_ERROR(cancellation.Check());
    streams_returned_.wait_for(lock, kCancellationPoll);
  }
  if (idle_stream_sets_.empty()) {
    const int number = static_cast<int>(stream_sets_.size());
    ASSIGN_OR_RETURN(std::unique_ptr<GpuStreams> streams, GpuStreams::Create(*this, number));
    stream_sets_.push_back(std::move(streams));
    idle_stream_sets_.insert(number);
  }
  return Lease(stream_sets_[idle_stream_sets_.extract(idle_stream_sets_.begin()).value()].get(),
               {this});
}

void Gpu::ReturnStreams::operator()(GpuStreams* streams) const {
  streams->Reset();
  const std::lock_guard lock(gpu->mutex_);
  gpu->idle_stream_sets_.insert(streams->number());
  gpu->streams_returned_.notify_one();
}

std::shared_ptr<DeviceConstant> Gpu::DeviceConstantFor(const Tensor& constant) {
  const std::lock_guard lock(mutex_);
  return device_constants_.FindOrMake({constant.data(), constant.byte_size()}, constant);
}

absl::Status Gpu::DownloadShared(const void* address, void* to, size_t bytes) {
  const std::lock_guard lock(download_mutex_);
  if (downloads_ == nullptr) {
    ASSIGN_OR_RETURN(downloads_, CopyChannel::Create(*driver_));
  }
  absl::Status status = downloads_->Download(address, to, bytes);
  // The caller may free the tensor, which a part of the copy could still be reading.
  if (!status.ok()) downloads_->stream().Synchronize().IgnoreError();
  return status;
}

}  // namespace partita::gpu
