#include "server/state/transaction/quota.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "kernels/resources/quota_bytes.h"
#include "tensor/errors.h"

namespace partita {
namespace {

// A record has a head and a row for each of its parts. A row's key is in an index too.
constexpr int64_t kBytesPerPart = int64_t{256} << 10;
constexpr int64_t kBytesPerRow = 128;

// A tenth of the limit is kept for groups that hold at most a hundredth of it.
constexpr int64_t kReserveDivisor = 10;
constexpr int64_t kSmallGroupDivisor = 100;

std::string Spell(int64_t bytes) {
  if (bytes < (1 << 20)) return absl::StrCat(bytes, " bytes");
  return absl::StrFormat("%.1f MiB", static_cast<double>(bytes) / (1 << 20));
}

}  // namespace

void Quota::Growth::Add(std::string_view container, int64_t bytes) {
  if (bytes == 0) return;
  int64_t& sum = by_group_[GroupOf(container)];
  sum = std::min(sum + bytes, kMaxQuotaBytes << 10);
}

void Quota::Growth::Add(const Cell& cell, const ResourceState* state, Durability mode) {
  Add(cell.container(), ChargeFor(cell, state, mode) - cell.charge());
}

Quota::Reservation::~Reservation() {
  if (quota_ == nullptr) return;
  const std::lock_guard lock(quota_->mutex_);
  quota_->reserved_ -= bytes_;
}

int64_t Quota::ChargeForRecord(std::string_view container, std::string_view name, int64_t bytes) {
  const int64_t row = kBytesPerRow + 2 * (std::ssize(container) + std::ssize(name));
  return bytes + (2 + bytes / kBytesPerPart) * row;
}

int64_t Quota::ChargeFor(const Cell& cell, const ResourceState* state, Durability mode) {
  if (state == nullptr || mode == Durability::kOff || cell.container().starts_with(kRequestsPrefix))
    return 0;
  return ChargeForRecord(cell.container(), cell.name(), state->QuotaBytes());
}

void Quota::set_limit(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  limit_ = bytes;
}

void Quota::set_unowned_bytes(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  unowned_ = bytes;
}

Quota::Usage Quota::usage() const {
  const std::lock_guard lock(mutex_);
  return {.bytes = total_ + unowned_, .limit = limit_, .refusals = refusals_};
}

absl::Status Quota::Check(const Growth& growth, int64_t bytes) const {
  const auto refuse = [&](const auto&... reason) {
    return ResourceExhausted("the call would store ", Spell(bytes), " more, but ", Spell(InUse()),
                             " are in use and --max_stored_mb is ", limit_ >> 20, reason...,
                             ". Nothing was changed; delete something, or raise the limit");
  };
  const int64_t room = limit_ - InUse();
  if (bytes > room) return refuse();
  if (bytes <= room - limit_ / kReserveDivisor) return absl::OkStatus();
  const int64_t small = limit_ / kSmallGroupDivisor;
  for (const auto& [group, added] : growth.by_group_) {
    const auto held = by_group_.find(group);
    if (added > 0 && added + (held != by_group_.end() ? held->second : 0) > small)
      return refuse(", whose last tenth is kept for containers of up to ", Spell(small));
  }
  return absl::OkStatus();
}

absl::StatusOr<Quota::Reservation> Quota::Reserve(const Growth& growth) {
  int64_t bytes = 0;
  for (const auto& [group, added] : growth.by_group_)
    bytes = std::min(bytes + added, kMaxQuotaBytes << 10);
  Reservation reservation;
  if (bytes <= 0) return reservation;
  const std::lock_guard lock(mutex_);
  if (absl::Status status = Check(growth, bytes); !status.ok()) {
    ++refusals_;
    return status;
  }
  reserved_ += bytes;
  reservation.quota_ = this;
  reservation.bytes_ = bytes;
  return reservation;
}

void Quota::Add(std::string_view container, int64_t bytes) {
  if (bytes == 0) return;
  const std::lock_guard lock(mutex_);
  total_ += bytes;
  const auto group = by_group_.try_emplace(std::string(GroupOf(container))).first;
  group->second += bytes;
  if (group->second == 0) by_group_.erase(group);
}

void Quota::Recount(Cell& cell) {
  const int64_t charge = ChargeFor(cell, cell.state().get(), cell.durability());
  Add(cell.container(), charge - cell.charge());
  cell.set_charge(charge);
}

}  // namespace partita
