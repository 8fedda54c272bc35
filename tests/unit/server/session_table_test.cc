#include "server/session/session_table.h"

#include "tests/support/checks.h"

namespace partita::testing {
namespace {

struct Item {
  Cancellation& lifetime() { return cancellation; }

  Cancellation cancellation;
};

class SessionTableTest : public ::testing::Test {
 protected:
  absl::Status Add(std::string_view name, ClientConnection& connection) {
    return table.Add({.connection = &connection}, name, std::make_unique<Item>());
  }
  std::shared_ptr<Item> Find(std::string_view name, ClientConnection& connection) {
    return table.Find({.connection = &connection}, name);
  }

  SessionTable<Item> table{{.max_sessions = 2}};
  ClientConnection staying{1};
  ClientConnection leaving{2};
};

TEST_F(SessionTableTest, OneThatIsInUseStaysAndIsThenIdleFromTheEndOfThatUse) {
  for (const char* name : {"busy", "idle"}) ASSERT_TRUE(IsOk(Add(name, leaving)));
  std::shared_ptr<Item> busy = Find("busy", leaving);
  leaving.NoteClosed();
  // It was queued when its connection closed.
  ASSERT_TRUE(IsOk(Add("late", leaving)));
  EXPECT_EQ(Find("idle", staying), nullptr);
  EXPECT_FALSE(busy->lifetime().ShouldStop());
  busy.reset();
  ASSERT_TRUE(IsOk(Add("new", staying)));
  EXPECT_EQ(Find("late", staying), nullptr);
  EXPECT_NE(Find("busy", staying), nullptr);
  EXPECT_TRUE(Fails(Add("more", staying), absl::StatusCode::kResourceExhausted, "--max_sessions"));
}

TEST_F(SessionTableTest, ANameThatIsTakenClosesNothing) {
  for (const char* name : {"a", "b"}) ASSERT_TRUE(IsOk(Add(name, leaving)));
  leaving.NoteClosed();
  EXPECT_TRUE(Fails(Add("b", staying), absl::StatusCode::kAlreadyExists, "'b'"));
  EXPECT_EQ(table.size(), 2);
}

}  // namespace
}  // namespace partita::testing
