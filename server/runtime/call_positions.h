#ifndef PARTITA_SERVER_RUNTIME_CALL_POSITIONS_H_
#define PARTITA_SERVER_RUNTIME_CALL_POSITIONS_H_

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "kernels/framework/random_stream.h"

namespace partita {

// Records the ranges that one call has drawn from seeded random streams, so that a restarted
// transaction skips none of their numbers. Streams have no locks, so calls that draw from the same
// one still run concurrently.
class CallPositions final : public StreamPositions {
 public:
  uint64_t Reserve(const std::shared_ptr<RandomStream>& stream, uint64_t count) override;

  // Undoes all draws before a restart. A range that a stream cannot take back, because another call
  // has drawn after it, is reused for this call's next draws.
  void Rewind();

 private:
  struct Range {
    uint64_t first = 0;
    uint64_t count = 0;
  };
  struct Draws {
    // `taken` is in the order of drawing, and `spare` in the reverse order.
    std::vector<Range> taken;
    std::vector<Range> spare;
  };

  std::map<std::shared_ptr<RandomStream>, Draws> draws_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RUNTIME_CALL_POSITIONS_H_
