#include "server/state/transaction/cycle_collector.h"

#include <chrono>
#include <thread>

#include "kernels/ops/control/tensor_list.h"
#include "kernels/resources/variable.h"
#include "server/state/transaction/transaction.h"
#include "tensor/errors.h"
#include "tests/support/checks.h"

namespace partita::testing {
namespace {

class CycleCollectorTest : public ::testing::Test {
 protected:
  absl::Status Run(bool writes, absl::FunctionRef<absl::Status(Transaction&)> body) {
    return Transaction::Run(
        {.resolver = &resolver, .allocator = &memory, .cancellation = &never, .writes = writes},
        body);
  }

  static Tensor ValueHolding(const ResourceHandle& handle) {
    auto optional = std::make_shared<Optional>();
    optional->items.Append(Tensor::Scalar(handle));
    return Tensor::Scalar(Variant(optional));
  }

  static ResourceHandle HeldBy(const Tensor& value) {
    return static_cast<const Optional&>(*value.scalar<Variant>()).items[0].scalar<ResourceHandle>();
  }

  // Makes a ring of variables, each of which holds the next, and returns one.
  ResourceHandle NewRing(int size) {
    std::vector<ResourceHandle> ring(size);
    EXPECT_TRUE(IsOk(Run(true, [&](Transaction& call) -> absl::Status {
      for (ResourceHandle& handle : ring) handle = call.NewAnonymous("link");
      for (int i = 0; i < size; ++i)
        RETURN_IF_ERROR(AssignVariable(call, ring[i], ValueHolding(ring[(i + 1) % size])));
      return absl::OkStatus();
    })));
    return ring[0];
  }

  absl::StatusOr<Tensor> Read(const ResourceHandle& handle) {
    absl::StatusOr<Tensor> value;
    RETURN_IF_ERROR(Run(
        false, [&](Transaction& call) { return (value = ReadVariable(call, handle)).status(); }));
    return value;
  }

  static bool IsFreed(const std::weak_ptr<Resource>& resource) {
    for (int tries = 0; tries < 60'000 && !resource.expired(); ++tries)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return resource.expired();
  }

  // Waits for a pass of the collector, by making garbage and seeing it freed.
  void AwaitLook() {
    const std::weak_ptr<Resource> garbage = NewRing(1).target;
    ASSERT_TRUE(IsFreed(garbage));
  }

  HostAllocator memory;
  Cancellation never;
  ResourceStore store;
  Resolver resolver{store, "test", "main"};
};

TEST_F(CycleCollectorTest, AValueThatWasReadKeepsItsRing) {
  ResourceHandle link = NewRing(3);
  const std::weak_ptr<Resource> watched = link.target;
  Tensor value = Read(std::exchange(link, {})).value();
  AwaitLook();
  EXPECT_TRUE(IsOk(Read(HeldBy(value)).status()));
  value.Reset();
  EXPECT_TRUE(IsFreed(watched));
}

TEST_F(CycleCollectorTest, RingsSurviveThreadsThatHoldOnlyOneReferenceAtATime) {
  std::atomic<bool> is_over = false;
  std::vector<std::weak_ptr<Resource>> watched;
  std::vector<std::thread> walkers;
  for (const bool writes : {false, false, true}) {
    ResourceHandle start = NewRing(50);
    watched.emplace_back(start.target);
    walkers.emplace_back([&, writes, link = std::move(start)]() mutable {
      while (!is_over) {
        const absl::StatusOr<Tensor> value = Read(link);
        ASSERT_TRUE(IsOk(value.status()));
        const auto rewrite = [&](Transaction& call) {
          return AssignVariable(call, link, ValueHolding(HeldBy(*value)));
        };
        if (writes) ASSERT_TRUE(IsOk(Run(true, rewrite)));
        link = {};
        link = HeldBy(*value);
      }
    });
  }
  for (int looks = 0; looks < 40; ++looks) AwaitLook();
  is_over = true;
  for (std::thread& walker : walkers) walker.join();
  for (const std::weak_ptr<Resource>& link : watched) EXPECT_TRUE(IsFreed(link));
}

}  // namespace
}  // namespace partita::testing
