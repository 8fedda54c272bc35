#include "server/state/transaction/transaction.h"

#include <latch>
#include <thread>

#include "kernels/resources/variable.h"
#include "tensor/errors.h"
#include "tests/support/checks.h"

namespace partita::testing {
namespace {

using enum absl::StatusCode;

class TransactionTest : public ::testing::Test {
 protected:
  using Body = absl::FunctionRef<absl::Status(Transaction&)>;

  absl::Status Run(bool writes, const std::vector<ResourceHandle>& claimed, Body body,
                   const Cancellation* cancellation = nullptr) {
    TransactionOptions options{.resolver = &resolver,
                               .allocator = &memory,
                               .cancellation = cancellation != nullptr ? cancellation : &never,
                               .writes = writes};
    for (const ResourceHandle& handle : claimed)
      options.claims.push_back({.cell = resolver.CellOf(handle), .writes = writes});
    return Transaction::Run(std::move(options), body);
  }
  void Set(const ResourceHandle& handle, const Tensor& value) {
    ASSERT_TRUE(IsOk(Run(true, {handle},
                         [&](Transaction& call) { return AssignVariable(call, handle, value); })));
  }
  absl::StatusOr<Tensor> Get(const ResourceHandle& handle) {
    absl::StatusOr<Tensor> value;
    RETURN_IF_ERROR(Run(false, {handle}, [&](Transaction& call) {
      return (value = ReadVariable(call, handle)).status();
    }));
    return value;
  }
  absl::Status SetRow(int64_t row, int value) {
    return Run(true, {a}, [&](Transaction& call) {
      return WriteVariableRows(call, a, {&row, 1}, Tensor::Of<int>({1}, {value}));
    });
  }

  HostAllocator memory;
  Cancellation never;
  ResourceStore store;
  Resolver resolver{store, "test", "main"};
  ResourceHandle a = resolver.Handle("", "a");
  ResourceHandle b = resolver.Handle("other", "b");
};

TEST_F(TransactionTest, AFailedCallLeavesNothingBehind) {
  Set(a, Tensor::Scalar(1));
  const absl::Status status = Run(true, {a}, [&](Transaction& call) -> absl::Status {
    RETURN_IF_ERROR(call.Destroy(a));
    RETURN_IF_ERROR(AssignVariable(call, b, Tensor::Scalar(2)));
    return InvalidArgument("declined");
  });
  EXPECT_TRUE(Fails(status, kInvalidArgument, "declined"));
  EXPECT_TRUE(Equals(Get(a), Tensor::Scalar(1)));
  EXPECT_TRUE(Fails(Get(b), kFailedPrecondition, "'b' in container 'other'"));
}

TEST_F(TransactionTest, ReadersPassAWriterAndWaitingWritersKeepTheirDeadline) {
  Set(a, Tensor::Scalar(1));
  EXPECT_TRUE(IsOk(Run(true, {a}, [&](Transaction& call) {
    const absl::Status status = AssignVariable(call, a, Tensor::Scalar(2));
    EXPECT_TRUE(Equals(Get(a), Tensor::Scalar(1)));
    Cancellation soon;
    soon.LimitTo(std::chrono::milliseconds(20));
    EXPECT_TRUE(Fails(Run(
                          true, {a}, [](Transaction&) { return absl::OkStatus(); }, &soon),
                      kDeadlineExceeded, "deadline"));
    return status;
  })));
  Set(a, Tensor::Scalar(3));
}

TEST_F(TransactionTest, AReaderRerunsRatherThanSeeTwoCommits) {
  Set(a, Tensor::Scalar(0));
  Set(b, Tensor::Scalar(0));
  int attempts = 0;
  EXPECT_TRUE(IsOk(Run(false, {a}, [&](Transaction& call) -> absl::Status {
    ++attempts;
    Set(a, Tensor::Scalar(attempts));
    Set(b, Tensor::Scalar(attempts));
    ASSIGN_OR_RETURN(const Tensor second, ReadVariable(call, b));
    EXPECT_TRUE(Equals(ReadVariable(call, a), second));
    return absl::OkStatus();
  })));
  EXPECT_EQ(attempts, 2);
}

TEST_F(TransactionTest, WritersThatFindTheirVariablesLateDoNotDeadlock) {
  Set(a, Tensor::Scalar(0));
  Set(b, Tensor::Scalar(0));
  const auto overtake = [&](const ResourceHandle& mine, const ResourceHandle& theirs) {
    for (int i = 0; i < 500; ++i) {
      EXPECT_TRUE(IsOk(Run(true, {mine}, [&](Transaction& call) -> absl::Status {
        ASSIGN_OR_RETURN(const Tensor own, ReadVariable(call, mine));
        ASSIGN_OR_RETURN(const Tensor other, ReadVariable(call, theirs));
        return AssignVariable(call, mine,
                              Tensor::Scalar(std::max(own.scalar<int>(), other.scalar<int>()) + 1));
      })));
    }
  };
  std::jthread rival(overtake, b, a);
  overtake(a, b);
  rival.join();
  EXPECT_EQ(std::max(Get(a)->scalar<int>(), Get(b)->scalar<int>()), 1000);
}

TEST_F(TransactionTest, RowUpdatesCopyNoTableAndLeaveSnapshotsAlone) {
  Set(a, *Tensor::Zeros(memory, DType::kInt32, {100'000}));
  const size_t table_bytes = memory.in_use();
  EXPECT_TRUE(IsOk(Run(false, {a}, [&](Transaction& reader) -> absl::Status {
    for (int value = 1; value <= 100; ++value) RETURN_IF_ERROR(SetRow(value % 2, value));
    EXPECT_LT(memory.in_use(), table_bytes + table_bytes / 10);
    Tensor rows = Tensor::Of<int>({2}, {-1, -1});
    RETURN_IF_ERROR(ReadVariableRows(reader, a, Dims{0, 1}, rows));
    EXPECT_TRUE(Equals(rows, Tensor::Of<int>({2}, {0, 0})));
    return absl::OkStatus();
  })));
  const Tensor held = *Get(a);
  EXPECT_EQ(memory.in_use(), table_bytes);
  ASSERT_TRUE(IsOk(SetRow(0, 7)));
  EXPECT_TRUE(Equals(held.View(0, {3}), Tensor::Of<int>({3}, {100, 99, 0})));
  EXPECT_TRUE(Equals(Get(a)->View(0, {3}), Tensor::Of<int>({3}, {7, 99, 0})));
}

TEST_F(TransactionTest, ClearReachesOnlyItsContainer) {
  const ResourceHandle neighbour = resolver.Handle("main2", "a");
  Set(a, Tensor::Scalar(1));
  Set(neighbour, Tensor::Scalar(2));
  ASSERT_TRUE(IsOk(Run(true, {}, [&](Transaction& call) {
    return call.Clear(resolver.Container(""), ResourceStore::Match::kExactly);
  })));
  EXPECT_FALSE(Get(a).ok());
  EXPECT_TRUE(Equals(Get(neighbour), Tensor::Scalar(2)));
}

}  // namespace
}  // namespace partita::testing
