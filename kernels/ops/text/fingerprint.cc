#include "kernels/ops/text/fingerprint.h"

#include <bit>
#include <utility>

#include "kernels/ops/text/hash_steps.h"

namespace partita {
namespace {

using std::rotr;

constexpr uint64_t kPrime0 = 0xc3a5c85c97cb3127;
constexpr uint64_t kPrime1 = 0xb492b66fbe98f273;
constexpr uint64_t kPrime2 = 0x9ae16a3b2f90404f;

uint64_t Mix(uint64_t first, uint64_t second, uint64_t multiplier) {
  return ShiftMix((second ^ ShiftMix((first ^ second) * multiplier)) * multiplier) * multiplier;
}

uint64_t UpTo16(std::string_view bytes) {
  const size_t size = bytes.size();
  const uint64_t multiplier = kPrime2 + 2 * size;
  if (size >= 8) {
    const uint64_t head = LoadWord(bytes, 0) + kPrime2;
    const uint64_t tail = LoadWord(bytes, size - 8);
    return Mix(rotr(tail, 37) * multiplier + head, (rotr(head, 25) + tail) * multiplier,
               multiplier);
  }
  if (size >= 4)
    return Mix(size + (LoadWord<uint32_t>(bytes, 0) << 3), LoadWord<uint32_t>(bytes, size - 4),
               multiplier);
  if (size == 0) return kPrime2;
  const uint64_t front = LoadWord<uint8_t>(bytes, 0) + (LoadWord<uint8_t>(bytes, size / 2) << 8);
  const uint64_t back = size + (LoadWord<uint8_t>(bytes, size - 1) << 2);
  return ShiftMix((front * kPrime2) ^ (back * kPrime0)) * kPrime2;
}

uint64_t UpTo64(std::string_view bytes) {
  const size_t size = bytes.size();
  const uint64_t multiplier = kPrime2 + 2 * size;
  const uint64_t first = LoadWord(bytes, 0) * (size <= 32 ? kPrime1 : kPrime2);
  const uint64_t second = LoadWord(bytes, 8);
  const uint64_t last = LoadWord(bytes, size - 8) * multiplier;
  const uint64_t ends =
      rotr(first + second, 43) + rotr(last, 30) + LoadWord(bytes, size - 16) * kPrime2;
  const uint64_t outer = Mix(ends, first + rotr(second + kPrime2, 18) + last, multiplier);
  if (size <= 32) return outer;
  const uint64_t third = LoadWord(bytes, 16) * multiplier;
  const uint64_t fourth = LoadWord(bytes, 24);
  const uint64_t late = (ends + LoadWord(bytes, size - 32)) * multiplier;
  const uint64_t later = (outer + LoadWord(bytes, size - 24)) * multiplier;
  return Mix(rotr(third + fourth, 43) + rotr(late, 30) + later,
             third + rotr(fourth + first, 18) + late, multiplier);
}

// A state of two words, which absorbs 32 bytes at a time.
struct Lane {
  static Lane Of(std::string_view bytes, uint64_t first_seed, uint64_t second_seed) {
    const uint64_t start = first_seed + LoadWord(bytes, 0);
    const uint64_t sum = start + LoadWord(bytes, 8) + LoadWord(bytes, 16);
    return {.low = sum + LoadWord(bytes, 24),
            .high = rotr(second_seed + start + LoadWord(bytes, 24), 21) + rotr(sum, 44) + start};
  }

  uint64_t low = 0;
  uint64_t high = 0;
};

uint64_t Long(std::string_view bytes) {
  constexpr uint64_t kSeed = 81;
  uint64_t x = kSeed * kPrime2 + LoadWord(bytes, 0);
  uint64_t y = kSeed * kPrime1 + 113;
  uint64_t z = ShiftMix(y * kPrime2 + 113) * kPrime2;
  Lane front;
  Lane back;
  const auto absorb = [&](std::string_view block, uint64_t multiplier, uint64_t weight) {
    x = (rotr(x + y + front.low + LoadWord(block, 8), 37) * multiplier) ^ (back.high * weight);
    y = rotr(y + front.high + LoadWord(block, 48), 42) * multiplier + front.low * weight +
        LoadWord(block, 40);
    z = rotr(z + back.low, 33) * multiplier;
    front = Lane::Of(block, front.high * multiplier, x + back.low);
    back = Lane::Of(block.substr(32), z + back.high, y + LoadWord(block, 16));
    std::swap(x, z);
  };
  for (size_t offset = 0; offset + 64 < bytes.size(); offset += 64)
    absorb(bytes.substr(offset), kPrime1, 1);

  // The last block may overlap the one before.
  const uint64_t multiplier = kPrime1 + ((z & 0xff) << 1);
  back.low += (bytes.size() - 1) % 64;
  front.low += back.low;
  back.low += front.low;
  absorb(bytes.substr(bytes.size() - 64), multiplier, 9);
  return Mix(Mix(front.low, back.low, multiplier) + ShiftMix(y) * kPrime0 + z,
             Mix(front.high, back.high, multiplier) + x, multiplier);
}

}  // namespace

uint64_t Fingerprint64(std::string_view bytes) {
  if (bytes.size() <= 16) return UpTo16(bytes);
  return bytes.size() <= 64 ? UpTo64(bytes) : Long(bytes);
}

}  // namespace partita
