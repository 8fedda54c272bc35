#include "server/net/http2_stream_counter.h"

namespace partita {

int Http2StreamCounter::count() const {
  const std::lock_guard lock(mutex_);
  return static_cast<int>(open_.size());
}

uint32_t Http2StreamCounter::newest() const {
  const std::lock_guard lock(mutex_);
  return newest_;
}

int Http2StreamCounter::Scan(Direction& direction, std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  const auto before = std::ssize(open_);
  while (!bytes.empty()) {
    const size_t skipped = std::min(direction.to_skip, bytes.size());
    direction.to_skip -= skipped;
    bytes.remove_prefix(skipped);
    const size_t copied =
        bytes.copy(reinterpret_cast<char*>(direction.header.data()) + direction.filled,
                   direction.header.size() - direction.filled);
    direction.filled += copied;
    bytes.remove_prefix(copied);
    if (direction.filled == direction.header.size()) NoteFrame(direction);
  }
  return static_cast<int>(std::ssize(open_) - before);
}

// A header has the payload's length, the type, the flags and the stream: 3, 1, 1 and 4 bytes.
void Http2StreamCounter::NoteFrame(Direction& direction) {
  constexpr uint8_t kHeaders = 1;
  constexpr uint8_t kReset = 3;
  constexpr uint8_t kGoaway = 7;
  constexpr uint8_t kEndsStream = 1;
  const auto& header = direction.header;
  direction.filled = 0;
  direction.to_skip = header[0] << 16 | header[1] << 8 | header[2];
  const uint32_t stream = (header[5] & 0x7fU) << 24 | header[6] << 16 | header[7] << 8 | header[8];
  const bool is_from_client = &direction == &received_;
  if (header[3] == kGoaway && !is_from_client) has_sent_goaway_ = true;
  if (header[3] == kReset ||
      (header[3] == kHeaders && !is_from_client && (header[4] & kEndsStream) != 0)) {
    open_.erase(stream);
  } else if (header[3] == kHeaders && is_from_client && stream > newest_) {
    open_.insert(newest_ = stream);
  }
}

}  // namespace partita
