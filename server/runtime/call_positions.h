#ifndef PARTITA_SERVER_RUNTIME_CALL_POSITIONS_H_
#define PARTITA_SERVER_RUNTIME_CALL_POSITIONS_H_

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "kernels/framework/services.h"

namespace partita {

// What one call has drawn from seeded streams, so that starting again skips none of their numbers.
// Streams have no locks, so that calls which draw from one still run side by side.
class CallPositions final : public StreamPositions {
 public:
  uint64_t Reserve(const std::shared_ptr<RandomStream>& stream, uint64_t count) override;

  // Takes back all draws. What a stream cannot take back, since another call has drawn after it,
  // serves this call's next draws.
  void Rewind();

 private:
  struct Range {
    uint64_t first = 0;
    uint64_t count = 0;
  };
  struct Draws {
    // In the order of drawing, and the reverse of that.
    std::vector<Range> taken;
    std::vector<Range> spare;
  };

  std::map<std::shared_ptr<RandomStream>, Draws> draws_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RUNTIME_CALL_POSITIONS_H_
