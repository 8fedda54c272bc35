#include "server/device/gpu/gpu.h"

#include <chrono>

#include "tensor/errors.h"

namespace partita::gpu {
namespace {

// How often a call that waits for a lane looks whether it should give up.
constexpr std::chrono::milliseconds kCancellationPoll(10);

}  // namespace

absl::StatusOr<Tensor> Mirror::Get(Lane& lane) {
  const std::lock_guard lock(mutex_);
  if (!copy_.valid()) {
    ASSIGN_OR_RETURN(copy_, lane.UploadShared(constant_));
  }
  return copy_;
}

Gpu::Gpu(std::shared_ptr<Driver> driver, const Options& options)
    : driver_(std::move(driver)),
      pool_(*driver_,
            options.memory_bytes > 0 ? options.memory_bytes : driver_->memory_bytes() / 10 * 9),
      kernels_(*driver_, options.kernel_folder) {}

absl::StatusOr<Gpu::Lease> Gpu::TakeLane(const Cancellation& cancellation) {
  std::unique_lock lock(mutex_);
  while (idle_lanes_.empty() && lanes_.size() == kMaxLanes) {
    RETURN_IF_ERROR(cancellation.Check());
    lane_returned_.wait_for(lock, kCancellationPoll);
  }
  if (idle_lanes_.empty()) {
    const int number = static_cast<int>(lanes_.size());
    ASSIGN_OR_RETURN(std::unique_ptr<Lane> lane, Lane::Create(*this, number));
    lanes_.push_back(std::move(lane));
    idle_lanes_.insert(number);
  }
  return Lease(lanes_[idle_lanes_.extract(idle_lanes_.begin()).value()].get(), {this});
}

void Gpu::ReturnLane::operator()(Lane* lane) const {
  lane->Reset();
  const std::lock_guard lock(gpu->mutex_);
  gpu->idle_lanes_.insert(lane->number());
  gpu->lane_returned_.notify_one();
}

std::shared_ptr<Mirror> Gpu::MirrorOf(const Tensor& constant) {
  const std::lock_guard lock(mutex_);
  if (mirrors_.size() >= sweep_at_) {
    std::erase_if(mirrors_, [](const auto& item) { return item.second.expired(); });
    sweep_at_ = 2 * mirrors_.size() + 1;
  }
  std::weak_ptr<Mirror>& known = mirrors_[{constant.data(), constant.byte_size()}];
  std::shared_ptr<Mirror> mirror = known.lock();
  if (mirror == nullptr) known = mirror = std::make_shared<Mirror>(constant);
  return mirror;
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
