#include "server/runtime/call_positions.h"

#include "tests/support/checks.h"

namespace partita::testing {
namespace {

TEST(CallPositionsTest, DrawsGoBackToTheStreamIfNobodyHasDrawnSince) {
  const auto stream = std::make_shared<RandomStream>();
  CallPositions call;
  EXPECT_EQ(call.Reserve(stream, 3), 0);
  EXPECT_EQ(call.Reserve(stream, 4), 3);
  call.Rewind();
  EXPECT_EQ(stream->Reserve(1), 0);
  EXPECT_EQ(call.Reserve(stream, 3), 1);
}

TEST(CallPositionsTest, OtherwiseTheNextAttemptGetsThemAgain) {
  const auto stream = std::make_shared<RandomStream>();
  CallPositions call;
  for (int draw = 0; draw < 2; ++draw) {
    call.Reserve(stream, 3);
    stream->Reserve(10);
  }
  for (int attempt = 0; attempt < 2; ++attempt) {
    call.Rewind();
    EXPECT_EQ(call.Reserve(stream, 3), 0);
    EXPECT_EQ(call.Reserve(stream, 3), 13);
    EXPECT_EQ(call.Reserve(stream, 3), 26);
  }
}

}  // namespace
}  // namespace partita::testing
