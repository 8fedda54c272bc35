#include "kernels/ops/text/siphash.h"

#include <bit>

#include "kernels/ops/text/hash_steps.h"

namespace partita {
namespace {

struct SipState {
  void Round() {
    v0 += v1;
    v2 += v3;
    v1 = std::rotl(v1, 13) ^ v0;
    v3 = std::rotl(v3, 16) ^ v2;
    v0 = std::rotl(v0, 32) + v3;
    v2 += v1;
    v1 = std::rotl(v1, 17) ^ v2;
    v3 = std::rotl(v3, 21) ^ v0;
    v2 = std::rotl(v2, 32);
  }

  void Absorb(uint64_t word) {
    v3 ^= word;
    Round();
    Round();
    v0 ^= word;
  }

  uint64_t v0;
  uint64_t v1;
  uint64_t v2;
  uint64_t v3;
};

}  // namespace

uint64_t SipHash24(uint64_t key0, uint64_t key1, std::string_view text) {
  SipState state{.v0 = key0 ^ 0x736f6d6570736575,
                 .v1 = key1 ^ 0x646f72616e646f6d,
                 .v2 = key0 ^ 0x6c7967656e657261,
                 .v3 = key1 ^ 0x7465646279746573};
  const uint64_t size = text.size();
  for (; text.size() >= 8; text.remove_prefix(8)) state.Absorb(LeadingWord(text));
  state.Absorb(LeadingWord(text) | (size << 56));
  state.v2 ^= 0xff;
  for (int round = 0; round < 4; ++round) state.Round();
  return state.v0 ^ state.v1 ^ state.v2 ^ state.v3;
}

}  // namespace partita
