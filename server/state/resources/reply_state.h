#ifndef PARTITA_SERVER_STATE_RESOURCES_REPLY_STATE_H_
#define PARTITA_SERVER_STATE_RESOURCES_REPLY_STATE_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "kernels/framework/resource_state.h"
#include "tensor/tensor.h"

namespace partita {

// The remembered reply to a call that had a request id. See RequestLog.
struct ReplyState final : SimpleResource<ReplyState> {
  static constexpr ResourceKind kKind{.name = "reply"};
  // Larger results are not kept.
  static constexpr size_t kMaxResultBytes = size_t{64} << 10;
  // The memory that a reply takes without its results: a cell, its entries in maps, and an id.
  static constexpr size_t kBaseWeight = 512;

  // The time to give a new reply.
  static std::chrono::sys_seconds Now();
  static absl::StatusOr<std::shared_ptr<const ReplyState>> Of(uint32_t fingerprint,
                                                              std::span<const Tensor> results);

  // Roughly the memory that the reply takes.
  size_t Weight() const;

  std::chrono::sys_seconds time;
  // A hash of the request, to tell a retry from another call with the same id.
  uint32_t fingerprint = 0;
  bool has_results = false;
  std::vector<Tensor> results;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_RESOURCES_REPLY_STATE_H_
