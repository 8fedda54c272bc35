#include <thread>

#include "kernels/ops/control/tensor_list.h"
#include "kernels/ops/sparse/ragged.h"
#include "kernels/resources/variable.h"
#include "server/state/transaction/request_log.h"
#include "tests/support/checks.h"
#include "tests/unit/server/stored_state.h"

namespace partita::testing {
namespace {

using enum absl::StatusCode;

class JournalTest : public ::testing::Test {
 protected:
  // Periodic flushes happen only when a test asks for one.
  void Restart() {
    state.reset();
    state = std::make_unique<StoredState>(disk, std::chrono::hours(1));
  }
  void SetUp() override { Restart(); }

  ResourceHandle Handle(std::string_view container, std::string_view name = "v") {
    return state->resolver.Handle(container, name);
  }
  absl::Status Set(const ResourceHandle& handle, const Tensor& value,
                   PendingFlush* pending_flush = nullptr) {
    return state->Run(
        true, [&](Transaction& call) { return AssignVariable(call, handle, value); }, {},
        pending_flush);
  }
  absl::StatusOr<Tensor> Get(const ResourceHandle& handle, PendingFlush* pending_flush = nullptr) {
    absl::StatusOr<Tensor> value;
    RETURN_IF_ERROR(state->Run(
        false, [&](Transaction& call) { return (value = ReadVariable(call, handle)).status(); }, {},
        pending_flush));
    return value;
  }
  absl::Status SetRow(int64_t row, int value) {
    const ResourceHandle handle = Handle("sync");
    return state->Run(true, [&](Transaction& call) {
      return WriteVariableRows(call, handle, {&row, 1}, Tensor::Of<int>({1}, {value}));
    });
  }

  FakeDisk disk;
  std::unique_ptr<StoredState> state;
};

TEST_F(JournalTest, EachModeKeepsWhatItPromises) {
  for (const char* mode : {"sync", "periodic", "off"})
    ASSERT_TRUE(IsOk(Set(Handle(mode), Tensor::Scalar(1))));
  ASSERT_TRUE(IsOk(state->journal->FlushAll()));
  for (const char* mode : {"periodic", "off", "sync"})
    ASSERT_TRUE(IsOk(Set(Handle(mode), Tensor::Scalar(2))));
  Restart();
  EXPECT_TRUE(Equals(Get(Handle("sync")), Tensor::Scalar(2)));
  EXPECT_TRUE(Equals(Get(Handle("periodic")), Tensor::Scalar(1)));
  EXPECT_TRUE(Fails(Get(Handle("off")), kFailedPrecondition, "uninitialized"));
}

TEST_F(JournalTest, CommitsDuringAFlushShareTheNextAndReadersOfThemWait) {
  const int64_t writes_before = disk.writes();
  disk.Stall(true);
  PendingFlush first;
  ASSERT_TRUE(IsOk(Set(Handle("sync"), Tensor::Scalar(0), &first)));
  disk.AwaitStalledWrite();
  PendingFlush last;
  for (int value = 1; value <= 50; ++value)
    ASSERT_TRUE(IsOk(Set(Handle("sync"), Tensor::Scalar(value), &last)));
  PendingFlush reader;
  PendingFlush bystander;
  EXPECT_TRUE(Equals(Get(Handle("sync"), &reader), Tensor::Scalar(50)));
  EXPECT_FALSE(Get(Handle("sync", "other"), &bystander).ok());
  EXPECT_EQ(reader, last);
  EXPECT_EQ(bystander, nullptr);
  disk.Stall(false);
  EXPECT_TRUE(IsOk(last->Wait()));
  EXPECT_EQ(disk.writes() - writes_before, 2);
}

TEST_F(JournalTest, AFailingDiskRefusesWritesServesReadsAndRecovers) {
  ASSERT_TRUE(IsOk(Set(Handle("sync"), Tensor::Scalar(1))));
  ASSERT_TRUE(IsOk(Set(Handle("periodic"), Tensor::Scalar(1))));
  disk.FailOneIn(1);
  EXPECT_TRUE(Fails(Set(Handle("sync"), Tensor::Scalar(2)), kUnavailable,
                    "cannot write to the data directory"));
  EXPECT_TRUE(
      Fails(Set(Handle("periodic"), Tensor::Scalar(2)), kUnavailable, "writes are refused"));
  EXPECT_TRUE(IsOk(Set(Handle("off"), Tensor::Scalar(2))));
  EXPECT_TRUE(Equals(Get(Handle("sync")), Tensor::Scalar(1)));
  disk.FailOneIn(0);
  ASSERT_TRUE(IsOk(state->journal->FlushAll()));
  EXPECT_TRUE(IsOk(Set(Handle("sync"), Tensor::Scalar(3))));
  Restart();
  EXPECT_TRUE(Equals(Get(Handle("sync")), Tensor::Scalar(3)));
  EXPECT_TRUE(Equals(Get(Handle("periodic")), Tensor::Scalar(1)));
}

TEST_F(JournalTest, NamesAreLimitedAsTheStorageSays) {
  const std::string longest(FakeDisk::kMaxKeyBytes - state->resolver.Container("sync").size(), 'n');
  EXPECT_TRUE(IsOk(Set(Handle("sync", longest), Tensor::Scalar(1))));
  EXPECT_TRUE(Fails(Set(Handle("sync", longest + "n"), Tensor::Scalar(1)), kInvalidArgument,
                    "on a fake disk, a name and that of its container may have at most 100 bytes"));
  const Resolver never_stored(state->store, absl::StrCat(kPrivateRealmPrefix, 1), "main");
  EXPECT_TRUE(IsOk(Set(never_stored.Handle("", longest + longest), Tensor::Scalar(1))));
}

TEST_F(JournalTest, ChangingTheModeStoresOrErasesTheContainer) {
  ASSERT_TRUE(IsOk(Set(Handle("a"), Tensor::Scalar(1))));
  ASSERT_TRUE(IsOk(Set(Handle("b"), Tensor::Scalar(1))));
  for (const char* container : {"test/a", "test/b"})
    ASSERT_TRUE(IsOk(state->SetDurability(container, Durability::kOff)));
  ASSERT_TRUE(IsOk(Set(Handle("b"), Tensor::Scalar(2))));
  disk.FailOneIn(1);
  EXPECT_FALSE(state->SetDurability("test/a", Durability::kSync).ok());
  disk.FailOneIn(0);
  ASSERT_TRUE(IsOk(state->SetDurability("test/b", Durability::kPeriodic)));
  Restart();
  EXPECT_EQ(state->store.DurabilityOf("test/a"), Durability::kOff);
  EXPECT_FALSE(Get(Handle("a")).ok());
  EXPECT_TRUE(Equals(Get(Handle("b")), Tensor::Scalar(2)));
}

TEST_F(JournalTest, RowUpdatesWriteTheirRowsAndAreCompactedInTime) {
  constexpr int kSize = 50'000;
  Tensor expected = *Tensor::Zeros(HostAllocator::Default(), DType::kInt32, {kSize});
  ASSERT_TRUE(IsOk(Set(Handle("sync"), *expected.Clone(HostAllocator::Default()))));
  const int64_t bytes_before = disk.bytes_written();
  for (int step = 1; step <= 500; ++step) {
    ASSERT_TRUE(IsOk(SetRow(step * 7 % 100, step)));
    expected.mutable_data<int>()[step * 7 % 100] = step;
    if (step == 100) EXPECT_LT(disk.bytes_written() - bytes_before, 100 * 64);
  }
  Restart();
  EXPECT_LT(disk.content().size(), 250);
  EXPECT_TRUE(Equals(Get(Handle("sync")), expected));
}

TEST_F(JournalTest, ListsAndHandlesInVariablesComeBack) {
  auto list = std::make_shared<TensorList>();
  list->element_dtype = DType::kString;
  list->items.Append(Tensor::Scalar<std::string>("a"));
  list->items.Append(Tensor());
  ASSERT_TRUE(IsOk(Set(Handle("sync", "list"), Tensor::Scalar<Variant>(list))));
  ASSERT_TRUE(IsOk(Set(Handle("sync", "handle"), Tensor::Scalar(Handle("sync", "list")))));
  Restart();
  const Tensor value = Get(Get(Handle("sync", "handle"))->scalar<ResourceHandle>()).value();
  const auto& loaded = dynamic_cast<const TensorList&>(*value.scalar<Variant>());
  ASSERT_EQ(loaded.items.size(), 2);
  EXPECT_TRUE(Equals(loaded.items[0], list->items[0]));
  EXPECT_FALSE(loaded.items[1].valid() || loaded.element_shape.has_rank());
}

TEST_F(JournalTest, RaggedTensorsInVariablesComeBack) {
  auto ragged = std::make_shared<RaggedValue>();
  ragged->splits = {Tensor::Of<int64_t>({3}, {0, 0, 2})};
  ragged->items.Append(Tensor::Of<float>({2}, {1, 2}));
  ASSERT_TRUE(IsOk(Set(Handle("sync"), Tensor::Scalar<Variant>(ragged))));
  Restart();
  const Tensor value = Get(Handle("sync")).value();
  const auto& loaded = dynamic_cast<const RaggedValue&>(*value.scalar<Variant>());
  ASSERT_EQ(loaded.splits.size(), 1);
  ASSERT_EQ(loaded.items.size(), 1);
  EXPECT_TRUE(Equals(loaded.splits[0], ragged->splits[0]));
  EXPECT_TRUE(Equals(loaded.items[0], ragged->items[0]));
}

TEST_F(JournalTest, AnyPartThatIsChangedOrMissingIsNoticed) {
  ASSERT_TRUE(IsOk(
      Set(Handle("sync"), *Tensor::Zeros(HostAllocator::Default(), DType::kInt32, {100'000}))));
  ASSERT_TRUE(IsOk(SetRow(5, 5)));
  ASSERT_TRUE(IsOk(Set(Handle("sync", "sound"), Tensor::Scalar(1))));
  state.reset();
  const FakeDisk::Content whole = disk.content();
  const RecordKey key{.container = "test/sync", .name = "v"};
  for (int trial = 0; trial < 8; ++trial) {
    state.reset();
    disk.content() = whole;
    disk.content().at({key, trial / 2}).bytes.back() ^= 1;
    if (trial % 2 == 0) disk.content().erase({key, trial / 2});
    Restart();
    EXPECT_TRUE(Fails(Get(Handle("sync")), kDataLoss, "'v' in container 'test/sync' is damaged"));
    EXPECT_TRUE(Fails(SetRow(0, 0), kDataLoss, "damaged"));
    EXPECT_TRUE(Equals(Get(Handle("sync", "sound")), Tensor::Scalar(1)));
  }
  ASSERT_TRUE(IsOk(Set(Handle("sync"), Tensor::Scalar(7))));
  Restart();
  EXPECT_TRUE(Equals(Get(Handle("sync")), Tensor::Scalar(7)));
}

TEST_F(JournalTest, RepliesAreForgottenByAgeAndByWeightAlsoAfterARestart) {
  const auto record = [&](RequestLog& log, int id, int minutes_ago) {
    auto reply = std::make_shared<ReplyState>(**ReplyState::Of(0, {}));
    reply->time -= std::chrono::minutes(minutes_ago);
    const ResourceHandle handle = log.HandleOf("test/sync", absl::StrCat(id));
    ASSERT_TRUE(IsOk(
        state->Run(true, [&](Transaction& call) { return call.ReplaceState(handle, reply); })));
    log.Remember(handle, reply);
  };
  const auto remembered = [&] {
    std::string ids;
    for (const auto& listing : state->store.List("requests/test/sync")) ids += listing.cell->name();
    return ids;
  };
  const RequestLog::Limits limits{.bytes = 3 * ReplyState().Weight()};
  {
    RequestLog log(state->store, "test", limits);
    record(log, 9, 11);
    record(log, 8, 9);
  }
  Restart();
  RequestLog log(state->store, "test", limits);
  EXPECT_EQ(remembered(), "89");
  record(log, 1, 0);
  EXPECT_EQ(remembered(), "18");
  for (const int id : {2, 3, 4}) record(log, id, 0);
  EXPECT_EQ(remembered(), "234");
  const auto was_crowded_out = [&](std::string_view id) {
    return log.WasCrowdedOut(log.HandleOf("test/sync", id));
  };
  EXPECT_TRUE(was_crowded_out("1"));
  EXPECT_TRUE(was_crowded_out("8"));
  EXPECT_FALSE(was_crowded_out("9"));
  EXPECT_FALSE(was_crowded_out("5"));
}

}  // namespace
}  // namespace partita::testing
