#ifndef PARTITA_SERVER_NET_HTTP2_STREAM_COUNTER_H_
#define PARTITA_SERVER_NET_HTTP2_STREAM_COUNTER_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <string_view>

#include "absl/container/flat_hash_set.h"

namespace partita {

// Follows the frames of an HTTP/2 connection to count its open streams. gRPC spends memory on each
// before any handler sees it, and does not say on whose connection. Thread-safe.
class Http2StreamCounter {
 public:
  // Each takes the next bytes in its direction, and returns the change in the count.
  int NoteReceived(std::string_view bytes) { return Scan(received_, bytes); }
  int NoteSent(std::string_view bytes) { return Scan(sent_, bytes); }
  int count() const;
  // The id of the last stream that the client has opened, or zero.
  uint32_t newest() const;
  bool has_sent_goaway() const { return has_sent_goaway_; }

 private:
  struct Direction {
    // The bytes that are left of a frame's payload, or of the client's connection preface.
    size_t to_skip = 0;
    std::array<uint8_t, 9> header{};
    size_t filled = 0;
  };

  int Scan(Direction& direction, std::string_view bytes);
  void NoteFrame(Direction& direction);

  mutable std::mutex mutex_;
  Direction received_{.to_skip = 24};
  Direction sent_;
  uint32_t newest_ = 0;
  std::atomic<bool> has_sent_goaway_ = false;
  absl::flat_hash_set<uint32_t> open_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_NET_HTTP2_STREAM_COUNTER_H_
