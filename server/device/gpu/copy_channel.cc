#include "server/device/gpu/copy_channel.h"

#include <algorithm>
#include <cstring>

#include "tensor/errors.h"

namespace partita::gpu {

absl::StatusOr<std::unique_ptr<CopyChannel>> CopyChannel::Create(Driver& driver) {
  auto channel = std::make_unique<CopyChannel>();
  ASSIGN_OR_RETURN(channel->stream_, driver.NewStream());
  for (Buffer& buffer : channel->buffers_) {
    ASSIGN_OR_RETURN(buffer.memory, driver.AllocatePinned(kBufferBytes));
    ASSIGN_OR_RETURN(buffer.done, driver.NewEvent());
  }
  return channel;
}

absl::Status CopyChannel::Upload(const void* from, void* to, size_t bytes) {
  for (size_t offset = 0; offset < bytes;) {
    if (used_ == kBufferBytes) {
      RETURN_IF_ERROR(stream_->Record(*buffers_[current_].done));
      RETURN_IF_ERROR(buffers_[1 - current_].done->Synchronize());
      current_ = 1 - current_;
      used_ = 0;
    }
    const size_t size = std::min(bytes - offset, kBufferBytes - used_);
    std::byte* staged = buffers_[current_].memory.get() + used_;
    std::memcpy(staged, static_cast<const std::byte*>(from) + offset, size);
    used_ += (size + Driver::kAlignment - 1) / Driver::kAlignment * Driver::kAlignment;
    RETURN_IF_ERROR(stream_->Upload(staged, static_cast<std::byte*>(to) + offset, size));
    offset += size;
  }
  return absl::OkStatus();
}

absl::Status CopyChannel::Download(const void* from, void* to, size_t bytes) {
  const auto buffer_at = [&](size_t offset) -> Buffer& {
    return buffers_[offset / kBufferBytes % 2];
  };
  const auto size_at = [&](size_t offset) { return std::min(bytes - offset, kBufferBytes); };
  const auto request = [&](size_t offset) -> absl::Status {
    if (offset >= bytes) return absl::OkStatus();
    RETURN_IF_ERROR(stream_->Download(static_cast<const std::byte*>(from) + offset,
                                      buffer_at(offset).memory.get(), size_at(offset)));
    return stream_->Record(*buffer_at(offset).done);
  };
  RETURN_IF_ERROR(request(0));
  for (size_t offset = 0; offset < bytes; offset += kBufferBytes) {
    RETURN_IF_ERROR(request(offset + kBufferBytes));
    RETURN_IF_ERROR(buffer_at(offset).done->Synchronize());
    std::memcpy(static_cast<std::byte*>(to) + offset, buffer_at(offset).memory.get(),
                size_at(offset));
  }
  return absl::OkStatus();
}

}  // namespace partita::gpu
