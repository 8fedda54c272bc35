// load ADDRESS CALLERS SECONDS < REQUEST
//
// Sends one serialised RunRequest from that many threads, each waiting for its
// reply before it sends the next, and prints the calls per second.

#include <atomic>
#include <chrono>
#include <iostream>
#include <thread>
#include <vector>

#include "absl/strings/numbers.h"
#include "client/native/connection.h"

int main(int argc, char** argv) {
  int callers = 0;
  double seconds = 0;
  partita::v1::RunRequest request;
  if (argc != 4 || !absl::SimpleAtoi(argv[2], &callers) || !absl::SimpleAtod(argv[3], &seconds) ||
      !request.ParseFromIstream(&std::cin)) {
    std::cerr << "usage: load ADDRESS CALLERS SECONDS < REQUEST\n";
    return 2;
  }
  using Clock = std::chrono::steady_clock;
  const partita::Connection connection(argv[1], /*timeout_seconds=*/0);
  const Clock::time_point start = Clock::now();
  const auto elapsed = [&] { return std::chrono::duration<double>(Clock::now() - start).count(); };
  std::atomic<int64_t> replies = 0;
  std::atomic<int64_t> failures = 0;
  std::vector<std::jthread> threads(callers);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      while (elapsed() < seconds)
        ++(connection.Call<partita::v1::RunResponse>("Run", request).ok() ? replies : failures);
    });
  }
  threads.clear();
  std::cout << static_cast<double>(replies) / elapsed() << '\n';
  return failures == 0 ? 0 : 1;
}
