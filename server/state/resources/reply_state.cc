#include "server/state/resources/reply_state.h"

#include <string>

#include "tensor/errors.h"

namespace partita {
namespace {

size_t WeightOf(std::span<const Tensor> tensors) {
  size_t bytes = 0;
  for (const Tensor& tensor : tensors) {
    bytes += sizeof(Tensor) + tensor.byte_size();
    if (tensor.dtype() != DType::kString) continue;
    for (const std::string& text : tensor.values<std::string>()) bytes += text.size();
  }
  return bytes;
}

}  // namespace

std::chrono::sys_seconds ReplyState::Now() {
  return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
}

absl::StatusOr<std::shared_ptr<const ReplyState>> ReplyState::Of(uint32_t fingerprint,
                                                                 std::span<const Tensor> results) {
  auto reply = std::make_shared<ReplyState>();
  reply->time = Now();
  reply->fingerprint = fingerprint;
  reply->has_results = WeightOf(results) <= kMaxResultBytes;
  if (!reply->has_results) return reply;
  for (const Tensor& result : results) {
    // A copy, since a result may be a small view of a large buffer.
    ASSIGN_OR_RETURN(reply->results.emplace_back(), result.Clone(HostAllocator::Default()));
  }
  return reply;
}

size_t ReplyState::Weight() const { return kBaseWeight + WeightOf(results); }

}  // namespace partita
