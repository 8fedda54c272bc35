#include "kernels/framework/random_stream.h"

#include "absl/random/random.h"

namespace partita {

RandomStream::RandomStream() {
  absl::BitGen bits;
  seed_ = absl::Uniform<uint64_t>(bits);
  seed2_ = absl::Uniform<uint64_t>(bits);
}

}  // namespace partita
