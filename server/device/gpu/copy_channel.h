#ifndef PARTITA_SERVER_DEVICE_GPU_COPY_CHANNEL_H_
#define PARTITA_SERVER_DEVICE_GPU_COPY_CHANNEL_H_

#include <array>
#include <memory>

#include "kernels/gpu/driver.h"

namespace partita::gpu {

// A stream for copies in one direction, with double buffering: the host works on one pinned buffer
// while the GPU works on the other. Only one thread at a time may use it.
class CopyChannel {
 public:
  static absl::StatusOr<std::unique_ptr<CopyChannel>> Create(Driver& driver);

  Stream& stream() { return *stream_; }

  // Returns once `from` has been read, which may be before `to` is written.
  absl::Status Upload(const void* from, void* to, size_t bytes);
  // Returns once `to` is written.
  absl::Status Download(const void* from, void* to, size_t bytes);

 private:
  static constexpr size_t kBufferBytes = 2 << 20;

  struct Buffer {
    PinnedMemory memory;
    // Recorded after the GPU's last use of the buffer.
    std::unique_ptr<Event> done;
  };

  std::array<Buffer, 2> buffers_;
  std::unique_ptr<Stream> stream_;
  // Small uploads are packed one after another into the current buffer.
  size_t current_ = 0;
  size_t used_ = 0;
};

}  // namespace partita::gpu

#endif  // PARTITA_SERVER_DEVICE_GPU_COPY_CHANNEL_H_
