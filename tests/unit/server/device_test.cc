#include <sched.h>

#include <limits>
#include <thread>

#include "server/device/device_manager.h"
#include "server/device/machine.h"
#include "server/device/timings.h"
#include "tests/support/checks.h"
#include "tests/support/temp_folder.h"

namespace partita::testing {
namespace {

TEST(MachineTest, KeepsToTheTightestGroupOfVersionTwo) {
  const TempFolder root;
  root.Write("proc/self/cgroup", "0::/pod/app\n");
  root.Write("sys/fs/cgroup/pod/cpu.max", "50000 100000\n");
  root.Write("sys/fs/cgroup/pod/memory.max", "max\n");
  root.Write("sys/fs/cgroup/pod/app/cpu.max", "max 100000\n");
  root.Write("sys/fs/cgroup/pod/app/memory.max", "1048576\n");
  EXPECT_EQ(ReadMachineLimits(root.path()).cpus, 1);
  EXPECT_EQ(ReadMachineLimits(root.path()).memory_bytes, 1048576);
}

TEST(MachineTest, ReadsVersionOneMountedAtTheTop) {
  const TempFolder root;
  root.Write("proc/self/cgroup", "4:cpu,cpuacct:/docker/abc\n3:memory:/docker/abc\n");
  root.Write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000\n");
  root.Write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  root.Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "4096\n");
  EXPECT_EQ(ReadMachineLimits(root.path()).cpus, 1);
  EXPECT_EQ(ReadMachineLimits(root.path()).memory_bytes, 4096);
}

TEST(ThreadPoolTest, ThrowsToTheCallerWhatAHelperThrows) {
  ThreadPool pool(2);
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<bool> has_helped = false;
  const auto task = [&](int /*index*/) {
    if (std::this_thread::get_id() == caller) return has_helped.wait(false);
    has_helped = true;
    has_helped.notify_all();
    throw std::bad_alloc();
  };
  EXPECT_THROW(pool.Run(2, task), std::bad_alloc);
}

TEST(TimingsTest, ABucketIncludesItsBound) {
  using std::chrono::microseconds;
  Timings timings;
  for (const int micros : {0, 16, 17, 32, 33}) timings.Add(microseconds(micros));
  timings.Add(std::chrono::hours(1));
  EXPECT_EQ(std::vector(timings.buckets.begin(), timings.buckets.begin() + 4),
            (std::vector<int64_t>{2, 2, 1, 0}));
  EXPECT_EQ(timings.Quantile(0.5), microseconds(32));
  EXPECT_EQ(timings.Quantile(0.99), std::chrono::hours(1));
}

TEST(ThreadPoolTest, RunsEveryTaskOnceForConcurrentAndNestedCallers) {
  ThreadPool pool(4);
  const auto call = [&] {
    for (int round = 0; round < 300; ++round) {
      std::vector<int> runs(35);
      pool.Run(7, [&](int outer) { pool.Run(5, [&](int inner) { ++runs[outer * 5 + inner]; }); });
      ASSERT_EQ(runs, std::vector<int>(35, 1));
    }
  };
  const std::jthread first(call);
  const std::jthread second(call);
}

TEST(ThreadPoolTest, HelpersJoinInAndFlushDenormals) {
  ThreadPool pool(2);
  const auto is_flushed = [] {
    volatile float tiny = std::numeric_limits<float>::min();
    return std::bit_cast<uint32_t>(tiny / 4) == 0;
  };
  {
    const ThreadPool::CallScope scope(pool);
    std::atomic<int> arrived = 0;
    pool.Run(2, [&](int /*task*/) {
      EXPECT_TRUE(is_flushed());
      for (++arrived; arrived < 2;) std::this_thread::yield();
    });
  }
  EXPECT_FALSE(is_flushed());
}

TEST(DeviceNameTest, ParsesMergesAndMatches) {
  const DeviceName full = *DeviceName::Parse("/job:localhost/replica:0/task:0/device:CPU:1");
  for (const char* text : {"", "/cpu:1", "CPU:1", "/device:CPU:*", "/job:localhost/device:CPU"}) {
    EXPECT_TRUE(DeviceName::Parse(text)->Matches(full)) << text;
  }
  for (const char* text : {"/gpu:1", "/job:ps", "/cpu:0"})
    EXPECT_FALSE(DeviceName::Parse(text)->Matches(full)) << text;
  for (const char* text : {"cpu", "/cpu:x", "/task:-1", "/job:"})
    EXPECT_FALSE(DeviceName::Parse(text).ok()) << text;
  EXPECT_EQ(DeviceName::Parse("/cpu:0")->Within(full).ToString(),
            "/job:localhost/replica:0/task:0/device:CPU:0");
}

}  // namespace
}  // namespace partita::testing
