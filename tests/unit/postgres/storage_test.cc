// What Storage promises, of SQLite and of PostgreSQL alike.

#include "server/state/storage/postgres/postgres_storage.h"
#include "server/state/storage/record.h"
#include "server/state/storage/sqlite/sqlite_storage.h"
#include "tensor/errors.h"
#include "tests/support/checks.h"
#include "tests/support/temp_folder.h"
#include "tests/unit/postgres/database.h"

namespace partita::testing {
namespace {

using enum absl::StatusCode;
using namespace std::string_literals;

const RecordKey kKey{.container = "native/c", .name = "v"};

std::string Pattern(size_t size) {
  std::string bytes(size, '\0');
  for (size_t i = 0; i < size; ++i) bytes[i] = static_cast<char>(i * i >> 3);
  return bytes;
}

class StorageTest : public ::testing::TestWithParam<std::string> {
 protected:
  StorageTest() { Reopen(); }

  void Reopen() {
    storage = nullptr;
    if (url.empty()) {
      storage = OpenSqliteStorage(folder.path() / "data").value();
    } else {
      storage = std::make_unique<PostgresStorage>(postgres::Options{.url = url});
    }
  }
  absl::Status Store(const RecordKey& key, std::string_view content) {
    return storage->Write([&] { return WriteRecord(*storage, key, content); });
  }

  TempFolder folder;
  const std::string url = GetParam() == "postgresql" ? EmptyDatabase() : "";
  std::unique_ptr<Storage> storage;
};

TEST_P(StorageTest, KeepsAnyKeysAndListsThemInOrder) {
  const std::vector<RecordKey> keys = {
      {},
      {.container = "B", .name = "\0"s},
      {.container = "a", .name = "'; --"},
      {.container = "a", .name = "\xff\xfe"},
      {.container = "a\0"s},
      {.kind = RecordKind::kFunction, .container = "A", .name = "é"}};
  for (size_t i = keys.size(); i-- > 0;) ASSERT_TRUE(IsOk(Store(keys[i], absl::StrCat(i))));
  Reopen();
  EXPECT_EQ(storage->List().value(), keys);
  for (size_t i = 0; i < keys.size(); ++i)
    EXPECT_EQ(ReadRecord(*storage, keys[i]).value(), absl::StrCat(i));
}

TEST_P(StorageTest, KeepsEmptyPartsAndEveryBitOfAChecksum) {
  ASSERT_TRUE(IsOk(storage->Write([&] { return storage->Put(kKey, 7, "", 0xffffffff); })));
  Part part{.bytes = "before"};
  ASSERT_TRUE(IsOk(storage->Get(kKey, 7, part)));
  EXPECT_EQ(part.bytes, "");
  EXPECT_EQ(part.checksum, 0xffffffff);
  EXPECT_TRUE(Fails(storage->Get(kKey, 6, part), kNotFound, "part 6"));
}

TEST_P(StorageTest, AShorterRecordLeavesNothingOfALongerOne) {
  const std::string large = Pattern(10'000'000);
  ASSERT_TRUE(IsOk(Store(kKey, large)));
  EXPECT_TRUE(ReadRecord(*storage, kKey).value() == large);
  ASSERT_TRUE(IsOk(Store(kKey, "short")));
  Part part;
  EXPECT_TRUE(Fails(storage->Get(kKey, 2, part), kNotFound, "part 2"));
  EXPECT_EQ(ReadRecord(*storage, kKey).value(), "short");
}

TEST_P(StorageTest, AWriteSeesItsOwnChangesAndAFailureUndoesThem) {
  ASSERT_TRUE(IsOk(Store(kKey, "first")));
  const absl::Status status = storage->Write([&]() -> absl::Status {
    RETURN_IF_ERROR(WriteRecord(*storage, kKey, "second"));
    EXPECT_EQ(ReadRecord(*storage, kKey).value(), "second");
    RETURN_IF_ERROR(WriteRecord(*storage, {.name = "large"}, Pattern(6'000'000)));
    return InvalidArgument("declined");
  });
  EXPECT_TRUE(Fails(status, kInvalidArgument, "declined"));
  EXPECT_EQ(storage->List().value(), std::vector{kKey});
  EXPECT_EQ(ReadRecord(*storage, kKey).value(), "first");
}

TEST_P(StorageTest, ErasesOnlyWhatItIsAsked) {
  const std::vector<RecordKey> kept = {
      {.container = "native/c/d", .name = "v"},
      {.kind = RecordKind::kFunction, .container = "native/c", .name = "v"}};
  for (const RecordKey& key : {kKey, kept[0], kept[1], RecordKey{.name = "whole"}})
    ASSERT_TRUE(IsOk(Store(key, "x")));
  ASSERT_TRUE(IsOk(storage->Write([&]() -> absl::Status {
    RETURN_IF_ERROR(storage->Erase({.name = "whole"}, 0));
    return storage->EraseAll(RecordKind::kResource, "native/c");
  })));
  EXPECT_EQ(storage->List().value(), kept);
}

TEST_P(StorageTest, ABackupIsADataDirectoryWithTheSameDamage) {
  const RecordKey headless{.container = "native/c", .name = "headless"};
  ASSERT_TRUE(IsOk(Store(kKey, Pattern(700'000))));
  ASSERT_TRUE(IsOk(storage->Write([&]() -> absl::Status {
    // More than one batch of reading ahead.
    for (int i = 0; i < 700; ++i)
      RETURN_IF_ERROR(WriteRecord(*storage, {.name = absl::StrCat(i)}, Pattern(i * 10)));
    return storage->Put(headless, 1, "x", 0);
  })));
  for (const char* name : {"copy/partita.db", "stopped"}) folder.Write(name, "");
  EXPECT_TRUE(Fails(storage->Backup(folder.path() / "stopped", [] { return OutOfRange("enough"); }),
                    kOutOfRange, "enough"));
  ASSERT_TRUE(IsOk(storage->Backup(folder.path() / "copy/partita.db", absl::OkStatus)));
  const std::unique_ptr<Storage> copy = OpenSqliteStorage(folder.path() / "copy").value();
  EXPECT_EQ(copy->List().value(), storage->List().value());
  EXPECT_TRUE(ReadRecord(*copy, kKey).value() == Pattern(700'000));
  for (int i = 0; i < 700; ++i)
    ASSERT_TRUE(ReadRecord(*copy, {.name = absl::StrCat(i)}).value() == Pattern(i * 10)) << i;
  EXPECT_TRUE(Fails(ReadRecord(*copy, headless), kDataLoss, "part 0"));
}

INSTANTIATE_TEST_SUITE_P(Each, StorageTest, ::testing::Values("sqlite", "postgresql"),
                         [](const auto& each) { return each.param; });

TEST(PostgresStorageTest, AGroupIsItsNameAndAllBelowIt) {
  PostgresStorage storage({.url = EmptyDatabase()});
  const std::vector<RecordKey> members = {
      {.container = "native/a"},
      {.container = "native/a/"},
      {.container = "native/a/\xff"},
      {.container = "requests/native/a/b"},
      {.kind = RecordKind::kDurability, .container = "native/a"}};
  ASSERT_TRUE(IsOk(storage.Write([&]() -> absl::Status {
    for (const RecordKey& key : members) RETURN_IF_ERROR(WriteRecord(storage, key, ""));
    for (const char* other : {"native/a.b", "native/a0", "native/ab", "session/a"})
      RETURN_IF_ERROR(WriteRecord(storage, {.container = other}, ""));
    return WriteRecord(storage, {.kind = RecordKind::kFunction, .container = "native/a"}, "");
  })));
  EXPECT_EQ(storage.ListGroup("native/a").value(), members);
}

TEST(PostgresStorageTest, AReadSeesOneMoment) {
  PostgresStorage reader({.url = EmptyDatabase()});
  PostgresStorage writer(reader.connection().options());
  const auto write = [&](size_t size) {
    return writer.Write([&] { return WriteRecord(writer, kKey, Pattern(size)); });
  };
  ASSERT_TRUE(IsOk(write(600'000)));
  EXPECT_TRUE(IsOk(reader.Read([&]() -> absl::Status {
    RETURN_IF_ERROR(reader.List().status());
    RETURN_IF_ERROR(write(10));
    EXPECT_TRUE(ReadRecord(reader, kKey).value() == Pattern(600'000));
    return absl::OkStatus();
  })));
}

// The number of other records when the plans are made, and whether PostgreSQL has counted them.
class StalePlanTest : public ::testing::TestWithParam<std::tuple<int, bool>> {
 protected:
  absl::Status Fill(const std::string& container, int records) {
    return storage.Write([&]() -> absl::Status {
      for (int i = 0; i < records; ++i)
        RETURN_IF_ERROR(
            WriteRecord(storage, {.container = container, .name = absl::StrCat(i)}, ""));
      return absl::OkStatus();
    });
  }

  // Gives the number of index entries that PostgreSQL has read for it.
  int64_t Load(std::string_view group, size_t records) {
    constexpr const char* kRead =
        "SELECT pg_stat_get_xact_tuples_returned('partita_parts_pkey'::regclass)";
    const auto read_so_far = [&] { return storage.connection().Query(kRead)->Integer(0, 0); };
    int64_t read = 0;
    EXPECT_TRUE(IsOk(storage.Read([&]() -> absl::Status {
      const int64_t before = read_so_far();
      ASSIGN_OR_RETURN(const std::vector<RecordKey> keys, storage.ListGroup(group));
      EXPECT_EQ(keys.size(), records);
      for (const RecordKey& key : keys) RETURN_IF_ERROR(ReadRecord(storage, key).status());
      read = read_so_far() - before;
      return absl::OkStatus();
    })));
    return read;
  }

  PostgresStorage storage{{.url = EmptyDatabase()}};
};

TEST_P(StalePlanTest, ALoadReadsInProportionToItsGroupAfterTheTableHasGrown) {
  constexpr int kLarge = 10'000;
  const auto [others, is_analyzed] = GetParam();
  const auto run = [&](const char* sql) { return storage.connection().Query(sql).status(); };
  ASSERT_TRUE(IsOk(run("ALTER TABLE partita_parts SET (autovacuum_enabled = off)")));
  ASSERT_TRUE(IsOk(Fill("native/a", 1)));
  ASSERT_TRUE(IsOk(Fill("native/b", others)));
  if (is_analyzed) ASSERT_TRUE(IsOk(run("ANALYZE partita_parts")));
  // After some uses, PostgreSQL may keep a plan for good. Here it does from the first.
  ASSERT_TRUE(IsOk(run("SET plan_cache_mode = force_generic_plan")));
  Load("native/a", 1);

  ASSERT_TRUE(IsOk(Fill("native/c", kLarge)));
  EXPECT_LT(Load("native/a", 1), kLarge / 10);
  // Each part is read once for the list, and once for its bytes.
  const int64_t read = Load("native/c", kLarge);
  EXPECT_GE(read, kLarge);
  EXPECT_LT(read, 5 * kLarge);
}

INSTANTIATE_TEST_SUITE_P(Each, StalePlanTest,
                         ::testing::Combine(::testing::Values(3, 300), ::testing::Bool()));

}  // namespace
}  // namespace partita::testing
