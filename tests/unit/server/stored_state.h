#ifndef PARTITA_TESTS_UNIT_SERVER_STORED_STATE_H_
#define PARTITA_TESTS_UNIT_SERVER_STORED_STATE_H_

#include <chrono>
#include <memory>
#include <vector>

#include "server/state/transaction/journal.h"
#include "server/state/transaction/transaction.h"
#include "tests/unit/server/fake_disk.h"

namespace partita::testing {

// The state layer of one run of a daemon. A container has the mode that it is named after.
struct StoredState {
  using Body = absl::FunctionRef<absl::Status(Transaction&)>;

  explicit StoredState(FakeDisk& disk,
                       std::chrono::milliseconds period = std::chrono::milliseconds(2)) {
    Journal::Options options{.realm_durability = {{"test", Durability::kSync}}, .period = period};
    journal = Journal::Open(disk.Mount(), store, HostAllocator::Default(), options).value();
    for (const Durability mode : {Durability::kPeriodic, Durability::kOff}) {
      const std::string container = resolver.Container(DurabilityName(mode));
      if (store.DurabilityOf(container) != mode) SetDurability(container, mode).IgnoreError();
    }
  }

  absl::Status SetDurability(const std::string& container, Durability mode) const {
    return journal->SetDurability(container, mode, [](Storage&) { return absl::OkStatus(); });
  }

  absl::Status Run(bool writes, Body body, std::vector<Claim> claims = {},
                   PendingFlush* pending_flush = nullptr) {
    return Transaction::Run({.resolver = &resolver,
                             .allocator = &HostAllocator::Default(),
                             .cancellation = &never,
                             .claims = std::move(claims),
                             .writes = writes,
                             .pending_flush = pending_flush},
                            body);
  }

  Cancellation never;
  ResourceStore store;
  Resolver resolver{store, "test", "sync"};
  std::unique_ptr<Journal> journal;
};

}  // namespace partita::testing

#endif  // PARTITA_TESTS_UNIT_SERVER_STORED_STATE_H_
