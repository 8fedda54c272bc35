#include "server/net/call_queue.h"

#include <gtest/gtest.h>

namespace partita {
namespace {

using std::chrono::microseconds;

TEST(CallQueueTest, StartsOneCallForEachCoreUntilItStalls) {
  CallQueue queue(/*cores=*/2, /*max_running=*/3);
  for (int i = 0; i < 4; ++i) queue.Push({});
  const CallQueue::Call first = queue.Start();
  queue.Start();
  EXPECT_FALSE(queue.can_start());
  EXPECT_TRUE(queue.has_backlog());

  queue.NoteStall();
  ASSERT_TRUE(queue.should_wake_thread());
  queue.Start();
  EXPECT_FALSE(queue.can_start());
  EXPECT_FALSE(queue.has_backlog());
  queue.Finish(first, microseconds(1));
  EXPECT_TRUE(queue.can_start());
}

TEST(CallQueueTest, WakesAThreadOnlyForEnoughWork) {
  CallQueue queue(/*cores=*/2, /*max_running=*/8);
  const auto run_calls_of = [&](microseconds duration) {
    for (int i = 0; i < 50; ++i) {
      queue.Push({});
      queue.Finish(queue.Start(), duration);
    }
  };
  queue.Push({});
  run_calls_of(microseconds(5));
  EXPECT_TRUE(queue.can_start());
  EXPECT_FALSE(queue.should_wake_thread());
  run_calls_of(microseconds(500));
  EXPECT_TRUE(queue.should_wake_thread());
}

}  // namespace
}  // namespace partita
