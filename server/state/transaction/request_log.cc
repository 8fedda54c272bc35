#include "server/state/transaction/request_log.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "server/state/transaction/transaction.h"
#include "tensor/errors.h"

namespace partita {
namespace {

// A cell, its place in the maps, and an id.
constexpr size_t kWeightOfReply = 512;

std::chrono::sys_seconds Now() {
  return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
}

uint64_t HashOf(const ResourceHandle& handle) {
  const auto& cell = static_cast<const Cell&>(*handle.target);
  return absl::HashOf(cell.container(), cell.name());
}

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

size_t ReplyState::Weight() const { return kWeightOfReply + WeightOf(results); }

RequestLog::RequestLog(ResourceStore& store, std::string_view prefix, Limits limits)
    : resolver_(store, kRequestsPrefix.substr(0, kRequestsPrefix.size() - 1), ""), limits_(limits) {
  Track(prefix, ResourceStore::Match::kByPrefix);
}

void RequestLog::Track(std::string_view group) {
  Track(group, ResourceStore::Match::kExactly);
  Track(absl::StrCat(group, "/"), ResourceStore::Match::kByPrefix);
}

void RequestLog::Track(std::string_view container, ResourceStore::Match match) {
  const auto listings = resolver_.store().List(absl::StrCat(kRequestsPrefix, container), match);
  if (listings.empty()) return;
  const std::lock_guard lock(mutex_);
  DropEvicted();
  for (const auto& [cell, state] : listings) Add({.target = cell}, state, Now());
  std::ranges::stable_sort(entries_, {}, &Entry::time);
}

// Those of a container that has left this replica would count twice if it came back.
void RequestLog::DropEvicted() {
  std::erase_if(entries_, [&](const Entry& entry) {
    const bool is_gone = entry.reply.expired();
    if (is_gone) weight_ -= entry.weight;
    return is_gone;
  });
}

ResourceHandle RequestLog::HandleOf(std::string_view container, std::string_view id) const {
  return resolver_.Handle(container, id);
}

void RequestLog::Add(const ResourceHandle& handle,
                     const std::shared_ptr<const ResourceState>& state,
                     std::chrono::sys_seconds now) {
  // A damaged one has no time, and gets a full window.
  const auto* reply = dynamic_cast<const ReplyState*>(state.get());
  entries_.push_back({.handle = {.target = handle.target},
                      .reply = state,
                      .time = reply != nullptr ? reply->time : now,
                      .weight = reply != nullptr ? reply->Weight() : kWeightOfReply});
  weight_ += entries_.back().weight;
}

void RequestLog::Remember(const ResourceHandle& handle,
                          const std::shared_ptr<const ReplyState>& reply) {
  std::vector<Entry> expired;
  {
    const std::lock_guard lock(mutex_);
    Add(handle, reply, reply->time);
    while (!entries_.empty() &&
           (weight_ > limits_.bytes || reply->time - entries_.front().time > limits_.age)) {
      weight_ -= entries_.front().weight;
      if (reply->time - entries_.front().time <= limits_.age)
        crowded_out_.Add(HashOf(entries_.front().handle), entries_.front().time);
      // Or its container has left this replica.
      if (!entries_.front().reply.expired()) expired.push_back(std::move(entries_.front()));
      entries_.pop_front();
    }
  }
  if (!expired.empty()) Forget(expired);
}

bool RequestLog::WasCrowdedOut(const ResourceHandle& handle) {
  const uint64_t hash = HashOf(handle);
  const std::lock_guard lock(mutex_);
  crowded_out_.Expire(Now() - limits_.age);
  return crowded_out_.Contains(hash);
}

void RequestLog::Forget(const std::vector<Entry>& entries) {
  Cancellation patience;
  patience.LimitTo(std::chrono::milliseconds(100));
  // Nobody waits for this to reach the disk.
  PendingFlush pending_flush;
  TransactionOptions options{.resolver = &resolver_,
                             .allocator = &HostAllocator::Default(),
                             .cancellation = &patience,
                             .writes = true,
                             .pending_flush = &pending_flush,
                             .may_acquire_leases = false};
  for (const Entry& entry : entries)
    options.claims.push_back({.cell = resolver_.CellOf(entry.handle), .writes = true});
  const absl::Status status =
      Transaction::Run(std::move(options), [&](Transaction& transaction) -> absl::Status {
        for (const Entry& entry : entries) {
          ASSIGN_OR_RETURN(const ResourceState* state, transaction.ReadState(entry.handle));
          if (state != nullptr && state == entry.reply.lock().get())
            RETURN_IF_ERROR(transaction.Destroy(entry.handle));
        }
        return absl::OkStatus();
      });
  if (status.ok()) return;
  // The disk is failing, a retry holds a lock, or a container is leaving. A later call tries again.
  const std::lock_guard lock(mutex_);
  entries_.insert(entries_.begin(), entries.begin(), entries.end());
  for (const Entry& entry : entries) weight_ += entry.weight;
}

}  // namespace partita
