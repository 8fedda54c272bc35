#include "formats/io/bounded_parse.h"

#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/message_lite.h"
#include "tensor/errors.h"
#include "tensor/heap_guard.h"

namespace partita {
namespace {

namespace io = google::protobuf::io;

constexpr int kBlockBytes = 256 << 10;

class BlockSource final : public io::CopyingInputStream {
 public:
  explicit BlockSource(std::string_view bytes) : rest_(bytes) {}

  int Read(void* buffer, int size) override {
    if (HeapGuard::IsAlarmed()) return -1;
    const size_t count = rest_.copy(static_cast<char*>(buffer), size);
    rest_.remove_prefix(count);
    return static_cast<int>(count);
  }

 private:
  std::string_view rest_;
};

}  // namespace

std::unique_ptr<io::ZeroCopyInputStream> BoundedStream(std::string_view bytes) {
  auto stream =
      std::make_unique<io::CopyingInputStreamAdaptor>(new BlockSource(bytes), kBlockBytes);
  stream->SetOwnsCopyingStream(true);
  return stream;
}

absl::Status ParseBounded(std::string_view bytes, google::protobuf::MessageLite& message,
                          std::string_view error_message) {
  const bool is_parsed = bytes.size() <= kBlockBytes
                             ? message.ParseFromString(bytes)
                             : message.ParseFromZeroCopyStream(BoundedStream(bytes).get());
  RETURN_IF_ERROR(HeapGuard::Check());
  return is_parsed ? absl::OkStatus() : InvalidArgument(error_message);
}

}  // namespace partita
