#include "server/state/resources/resource_writer.h"

#include <random>

#include "kernels/resources/table_state.h"
#include "kernels/resources/variable_state.h"
#include "server/state/resources/resource_codec.h"
#include "tests/support/checks.h"
#include "tests/unit/server/fake_disk.h"

namespace partita::testing {
namespace {

using StatePointer = std::shared_ptr<const ResourceState>;
using Entries = std::map<std::string, std::string>;

class ResourceWriterTest : public ::testing::Test {
 protected:
  // Rolls the change back if the disk fails. Now and then it resets the writer, as a restart does.
  void Commit(const ResourceDraft::Sealed& sealed) {
    if (random() % 400 == 0) writer = {};
    const int64_t before = disk.bytes_written();
    const absl::Status status = storage->Write([&] {
      return writer.Write(*storage, key, sealed.state.get(),
                          {&sealed.delta, sealed.delta != nullptr ? 1U : 0U});
    });
    ASSERT_TRUE(status.ok() || absl::IsUnavailable(status)) << status;
    if (status.ok()) state = sealed.state;
    most_written = std::max(most_written, disk.bytes_written() - before);
    const RecordHead head = ReadHead(*storage, key).value();
    if (head.parts < std::exchange(parts, head.parts)) ++compactions;
    most_weight = std::max(most_weight, head.Weight());
  }

  StatePointer Load() {
    RecordReader reader = RecordReader::Open(*storage, key).value();
    return ReadState(reader, HostAllocator::Default()).value();
  }

  static const Table& TableOf(const StatePointer& held) {
    return dynamic_cast<const TableState&>(*held).table();
  }
  static Entries EntriesOf(const StatePointer& held) {
    Entries entries;
    TableOf(held).ForEach([&](const Table::Entry& entry) { entries[entry.key] = entry.value; });
    return entries;
  }
  static Tensor ValueOf(const StatePointer& held) {
    return dynamic_cast<const VariableState&>(*held).Read(HostAllocator::Default()).value();
  }

  void CreateTable(int keys, size_t value_bytes) {
    TableSpec spec;
    spec.key_dtype = spec.value_dtype = DType::kString;
    TableDraft draft{Table(spec)};
    for (int i = 0; i < keys; ++i)
      draft.table().Put(absl::StrCat(i), std::string(value_bytes, 'a'));
    Commit(draft.Seal());
    most_written = 0;
  }

  const RecordKey key{.container = "container", .name = "name"};
  std::mt19937 random{1};  // NOLINT(bugprone-random-generator-seed): the test must repeat
  FakeDisk disk;
  const std::unique_ptr<Storage> storage = disk.Mount();
  ResourceWriter writer;
  StatePointer state;
  uint64_t parts = 0;
  int compactions = 0;
  int64_t most_written = 0;
  uint64_t most_weight = 0;
};

TEST_F(ResourceWriterTest, ATableIsCompactedInSmallStepsAndIsWholeAfterEach) {
  constexpr int kKeys = 300;
  constexpr int kValueBytes = 4000;
  CreateTable(kKeys, kValueBytes);
  disk.FailOneIn(150);
  for (int step = 0; step < 1000; ++step) {
    TableDraft draft(TableOf(state).Branch());
    for (int i = 0; i < 2; ++i) {
      // Few values, so that a key often comes back to an earlier one.
      const std::string name = absl::StrCat(random() % (i == 0 ? kKeys : 5));
      if (random() % 8 == 0) {
        draft.table().Erase(name);
      } else {
        draft.table().Put(name, std::string(kValueBytes, "ab"[random() % 2]));
      }
    }
    Commit(draft.Seal());
    if (step % 3 == 0) ASSERT_TRUE(EntriesOf(Load()) == EntriesOf(state)) << step;
  }
  EXPECT_GE(compactions, 4);
  EXPECT_LT(most_written, kKeys * kValueBytes / 2);
  EXPECT_LT(most_weight, 3 * kKeys * kValueBytes);
}

TEST_F(ResourceWriterTest, ARecordStaysBoundedThoughNoCompactionGetsASecondStep) {
  CreateTable(300, 4000);
  for (int step = 0; step < 500; ++step) {
    writer = {};
    TableDraft draft(TableOf(state).Branch());
    for (int i = 0; i < 7; ++i) draft.table().Put(absl::StrCat(299 - i), std::string(4000, 'b'));
    Commit(draft.Seal());
  }
  EXPECT_LT(most_weight, 7 * 300 * 4000);
  EXPECT_TRUE(EntriesOf(Load()) == EntriesOf(state));
}

TEST_F(ResourceWriterTest, ATableThatGrowsIsNotWrittenAgain) {
  CreateTable(100, 1000);
  for (int step = 1; step <= 20; ++step) {
    TableDraft draft(TableOf(state).Branch());
    for (int i = 0; i < 100; ++i)
      draft.table().Put(absl::StrCat(step * 100 + i), std::string(1000, 'a'));
    Commit(draft.Seal());
  }
  EXPECT_LT(most_written, 110'000);
  EXPECT_TRUE(EntriesOf(Load()) == EntriesOf(state));
}

TEST_F(ResourceWriterTest, ATableThatLosesItsKeysShrinks) {
  CreateTable(1000, 1000);
  TableDraft draft(TableOf(state).Branch());
  for (int i = 1; i < 1000; ++i) draft.table().Erase(absl::StrCat(i));
  Commit(draft.Seal());
  EXPECT_LT(ReadHead(*storage, key)->bytes, 1100);
  EXPECT_EQ(EntriesOf(Load()).size(), 1);
}

TEST_F(ResourceWriterTest, AVariableIsCompactedInSmallStepsAndIsWholeAfterEach) {
  // Rows straddle the parts.
  constexpr int64_t kRows = 300;
  constexpr int64_t kWidth = 1001;
  Allocator& allocator = HostAllocator::Default();
  Commit(VariableDraft(*Tensor::Zeros(allocator, DType::kInt32, {kRows, kWidth})).Seal());
  most_written = 0;
  disk.FailOneIn(150);
  for (int step = 1; step <= 1000; ++step) {
    // A patch cannot be taken back from its history, so each starts from a whole value.
    VariableDraft draft(std::make_shared<const VariableState>(*ValueOf(state).Clone(allocator)));
    const std::vector<int64_t> rows = {static_cast<int64_t>(random() % kRows), step % 3};
    const std::vector<int> values(2 * kWidth, step);
    ASSERT_TRUE(IsOk(draft.WriteRows(rows, Tensor::Of<int>({2, kWidth}, values), allocator)));
    Commit(draft.Seal());
    if (step % 3 == 0) ASSERT_TRUE(ValueOf(Load()).bytes() == ValueOf(state).bytes()) << step;
  }
  EXPECT_GE(compactions, 4);
  EXPECT_LT(most_written, kRows * kWidth * 2);
  EXPECT_LT(most_weight, 3 * kRows * kWidth * 4);
}

TEST_F(ResourceWriterTest, AChangeOfManyRowsComesBack) {
  constexpr int64_t kRows = 200'000;
  Allocator& allocator = HostAllocator::Default();
  Commit(VariableDraft(*Tensor::Zeros(allocator, DType::kInt64, {kRows})).Seal());
  VariableDraft draft(std::static_pointer_cast<const VariableState>(state));
  std::vector<int64_t> rows;
  for (int64_t row = 0; row < kRows; row += 4) rows.push_back(row);
  ASSERT_TRUE(IsOk(draft.WriteRows(rows, Tensor::Of<int64_t>({kRows / 4}, rows), allocator)));
  Commit(draft.Seal());
  EXPECT_GT(parts, ReadHead(*storage, key)->first_parts);
  EXPECT_TRUE(ValueOf(Load()).bytes() == ValueOf(state).bytes());
}

TEST_F(ResourceWriterTest, DamageThatACompactionMeetsIsMended) {
  CreateTable(300, 4000);
  ASSERT_TRUE(IsOk(storage->Write([&] { return storage->Put(key, 2, "damaged", 0); })));
  for (int step = 0; compactions == 0 && step < 1000; ++step) {
    TableDraft draft(TableOf(state).Branch());
    draft.table().Put("0", std::string(4000, 'b'));
    Commit(draft.Seal());
  }
  EXPECT_TRUE(EntriesOf(Load()) == EntriesOf(state));
}

}  // namespace
}  // namespace partita::testing
