// Random concurrent transactions, with failing kernels and a failing disk, must be
// explained by running the ones that succeeded one after another.
//
// Transactions touch different resources, so nothing but the store orders them. Each
// resource carries a stamp: who last wrote it. The stamps that transactions saw give
// the order that they must have had, and that order must exist and must replay.

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <random>
#include <set>
#include <thread>

#include "kernels/resources/table_state.h"
#include "kernels/resources/variable.h"
#include "tests/support/checks.h"
#include "tests/unit/server/stored_state.h"

namespace partita::testing {
namespace {

constexpr int kResources = 6;
constexpr int kRows = 40;
constexpr int kThreads = 4;
constexpr int kCallsPerThread = 150;
constexpr int kLives = 4;

// Row 0 is the stamp. All zeros is a resource that does not exist yet.
using Content = std::array<int64_t, kRows>;
using Contents = std::map<int, Content>;

// What one call does to one resource.
struct Access {
  enum Kind : uint8_t { kRead, kRowUpdate, kWholeUpdate };

  int resource = 0;
  Kind kind = kRead;
  int64_t row = 1;
};

struct Call {
  int64_t id = 0;
  std::vector<Access> accesses;
  bool fails = false;
  // What happened.
  Contents seen;
  bool reached_commit = false;
  bool succeeded = false;
};

// The model. What a call writes depends on all that it read.
Contents Effect(const Call& call, const Contents& seen) {
  uint64_t mix = call.id;
  for (const auto& [resource, content] : seen) {
    for (const int64_t value : content) mix = mix * 1099511628211 + value;
  }
  Contents written;
  for (const Access& access : call.accesses) {
    if (access.kind == Access::kRead) continue;
    Content& content = written[access.resource] = seen.at(access.resource);
    if (access.kind == Access::kWholeUpdate) std::ranges::reverse(content);
    content[0] = call.id;
    content[access.row] = static_cast<int64_t>(mix);
  }
  return written;
}

// Every third resource is a table, and the others are variables.
class Resources {
 public:
  Resources(const StoredState& state, bool mixes_modes) {
    for (int resource = 0; resource < kResources; ++resource) {
      handles_.push_back(state.resolver.Handle(mixes_modes && resource >= 2 ? "periodic" : "sync",
                                               absl::StrCat(resource)));
    }
  }

  const ResourceHandle& handle(int resource) const { return handles_[resource]; }

  absl::StatusOr<Content> Read(Transaction& transaction, int resource, bool by_rows) const {
    Content content{};
    ASSIGN_OR_RETURN(const bool exists, transaction.Exists(handle(resource)));
    if (!exists) return content;
    if (IsTable(resource)) {
      ASSIGN_OR_RETURN(const Table* table, ReadTable(transaction, handle(resource)));
      table->ForEach([&](const Table::Entry& entry) {
        content[std::stoi(entry.key)] = std::stoll(entry.value);
      });
      return content;
    }
    Tensor value = Tensor::Of<int64_t>({kRows}, content);
    if (by_rows) {
      std::vector<int64_t> rows(kRows);
      for (int64_t row = 0; row < kRows; ++row) rows[row] = row;
      RETURN_IF_ERROR(ReadVariableRows(transaction, handle(resource), rows, value));
    } else {
      ASSIGN_OR_RETURN(value, ReadVariable(transaction, handle(resource)));
    }
    std::ranges::copy(value.values<int64_t>(), content.begin());
    return content;
  }

  absl::Status Write(Transaction& transaction, const Access& access, const Content& content) const {
    const ResourceHandle& target = handle(access.resource);
    ASSIGN_OR_RETURN(const bool exists, transaction.Exists(target));
    const bool is_whole = access.kind == Access::kWholeUpdate || !exists;
    if (IsTable(access.resource)) {
      if (is_whole && exists) RETURN_IF_ERROR(transaction.Destroy(target));
      ASSIGN_OR_RETURN(Table * table, ChangeTable(transaction, target, TableSpec()));
      for (int64_t row = 0; row < kRows; ++row) {
        if (is_whole || row == 0 || row == access.row)
          table->Put(absl::StrCat(row), absl::StrCat(content[row]));
      }
      return absl::OkStatus();
    }
    if (is_whole) return AssignVariable(transaction, target, Tensor::Of<int64_t>({kRows}, content));
    return WriteVariableRows(transaction, target, Dims{0, access.row},
                             Tensor::Of<int64_t>({2}, {content[0], content[access.row]}));
  }

  Contents ReadAll(StoredState& state) const {
    Contents contents;
    PendingFlush unawaited;
    EXPECT_TRUE(IsOk(state.Run(
        false,
        [&](Transaction& transaction) -> absl::Status {
          for (int resource = 0; resource < kResources; ++resource) {
            ASSIGN_OR_RETURN(contents[resource], Read(transaction, resource, false));
          }
          return absl::OkStatus();
        },
        {}, &unawaited)));
    return contents;
  }

 private:
  static bool IsTable(int resource) { return resource % 3 == 0; }

  std::vector<ResourceHandle> handles_;
};

Call RandomCall(int64_t id, std::mt19937& random) {
  Call call{.id = id, .fails = random() % 8 == 0};
  const bool writes = random() % 4 != 0;
  for (int resource = 0; resource < kResources; ++resource) {
    if (random() % 3 != 0) continue;
    constexpr std::array kKinds = {Access::kRead, Access::kRead, Access::kRowUpdate,
                                   Access::kRowUpdate, Access::kWholeUpdate};
    call.accesses.push_back({.resource = resource,
                             .kind = writes ? kKinds[random() % kKinds.size()] : Access::kRead,
                             .row = 1 + static_cast<int64_t>(random() % (kRows - 1))});
  }
  std::ranges::shuffle(call.accesses, random);
  return call;
}

void Perform(Call& call, StoredState& state, const Resources& resources, std::mt19937& random) {
  bool writes = false;
  std::vector<Claim> claims;
  for (const Access& access : call.accesses) {
    writes |= access.kind != Access::kRead;
    // Some resources are met unclaimed, and some are claimed only for reading.
    if (random() % 3 == 0) continue;
    claims.push_back({.cell = state.resolver.CellOf(resources.handle(access.resource)),
                      .writes = access.kind != Access::kRead && random() % 4 != 0});
  }
  const absl::Status status = state.Run(
      writes,
      [&](Transaction& transaction) -> absl::Status {
        call.reached_commit = false;
        for (const Access& access : call.accesses) {
          ASSIGN_OR_RETURN(call.seen[access.resource],
                           resources.Read(transaction, access.resource, random() % 2 == 0));
          std::this_thread::yield();
        }
        const Contents written = Effect(call, call.seen);
        for (const Access& access : call.accesses) {
          if (access.kind != Access::kRead)
            RETURN_IF_ERROR(resources.Write(transaction, access, written.at(access.resource)));
        }
        call.reached_commit = !call.fails;
        return call.fails ? InvalidArgument("a kernel failed") : absl::OkStatus();
      },
      std::move(claims));
  call.succeeded = status.ok();
  EXPECT_TRUE(status.ok() || absl::IsUnavailable(status) || call.fails) << status;
  if (absl::IsUnavailable(status)) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

// Runs the calls on the model, each once it sees what it really saw and once all
// who saw what it overwrites have had their turn. Gives the contents after them.
Contents Replay(std::vector<const Call*> calls, Contents contents) {
  while (!calls.empty()) {
    const auto can_go = [&](const Call* call) {
      const auto is_current = [&](const auto& seen) {
        return contents.at(seen.first) == seen.second;
      };
      if (!std::ranges::all_of(call->seen, is_current)) return false;
      return std::ranges::none_of(call->accesses, [&](const Access& access) {
        return access.kind != Access::kRead && std::ranges::any_of(calls, [&](const Call* other) {
                 const auto seen = other->seen.find(access.resource);
                 return other != call && seen != other->seen.end() &&
                        seen->second[0] == contents.at(access.resource)[0];
               });
      });
    };
    const auto next = std::ranges::find_if(calls, can_go);
    if (next == calls.end()) {
      ADD_FAILURE() << "no serial order explains " << calls.size() << " calls, among them "
                    << calls[0]->id;
      break;
    }
    for (const auto& [resource, content] : Effect(**next, (*next)->seen))
      contents[resource] = content;
    calls.erase(next);
  }
  return contents;
}

// The calls whose writes lead to these contents.
std::vector<const Call*> Ancestors(const Contents& contents, const std::map<int64_t, Call>& calls) {
  std::set<int64_t> found;
  std::vector<const Contents*> pending = {&contents};
  std::vector<const Call*> ancestors;
  while (!pending.empty()) {
    const Contents& seen = *pending.back();
    pending.pop_back();
    for (const auto& [resource, content] : seen) {
      const auto writer = calls.find(content[0]);
      if (writer == calls.end() || !found.insert(content[0]).second) continue;
      ancestors.push_back(&writer->second);
      pending.push_back(&writer->second.seen);
    }
  }
  return ancestors;
}

class SerialModelTest : public ::testing::TestWithParam<int> {
 protected:
  bool mixes_modes() const { return GetParam() % 2 == 1; }

  std::map<int64_t, Call> RunCalls(StoredState& state, int life, bool loses_power) {
    const Resources resources(state, mixes_modes());
    std::map<int64_t, Call> calls;
    std::mt19937 random(GetParam() * kLives + life);
    const int64_t first_id = 1 + life * kThreads * kCallsPerThread;
    for (int i = 0; i < kThreads * kCallsPerThread; ++i)
      calls[first_id + i] = RandomCall(first_id + i, random);
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (int thread = 0; thread < kThreads; ++thread) {
      threads.emplace_back([&, thread, seed = random()] {
        std::mt19937 own(seed);
        for (int i = 0; i < kCallsPerThread; ++i) {
          if (loses_power && thread == 0 && i == kCallsPerThread - 20) disk.CutPower();
          Perform(calls.at(first_id + thread * kCallsPerThread + i), state, resources, own);
        }
      });
    }
    threads.clear();
    return calls;
  }

  // What a power cut leaves must be the work of whole calls, and among them all
  // that were answered after touching a sync resource.
  void CheckRecovery(const Contents& start, const std::map<int64_t, Call>& calls,
                     const Contents& recovered) const {
    const std::vector<const Call*> kept = Ancestors(recovered, calls);
    EXPECT_EQ(Replay(kept, start), recovered);
    for (const Call* call : kept)
      EXPECT_TRUE(call->reached_commit) << "call " << call->id << " failed, yet was stored";
    const auto is_kept = [&](int64_t id) {
      return !calls.contains(id) || std::ranges::count(kept, id, &Call::id) > 0;
    };
    for (const auto& [id, call] : calls) {
      const auto is_sync = [&](const Access& access) {
        return !mixes_modes() || access.resource < 2;
      };
      if (!call.succeeded || std::ranges::none_of(call.accesses, is_sync)) continue;
      if (!Effect(call, call.seen).empty())
        EXPECT_TRUE(is_kept(id)) << "call " << id << " was answered, and lost";
      for (const auto& [resource, content] : call.seen)
        EXPECT_TRUE(is_kept(content[0])) << "call " << id << " saw what was lost";
    }
  }

  FakeDisk disk{static_cast<uint32_t>(GetParam())};
};

TEST_P(SerialModelTest, CallsAreSerializableAndDurable) {
  auto state = std::make_unique<StoredState>(disk);
  size_t successes = 0;
  size_t refusals = 0;
  for (int life = 0; life < kLives; ++life) {
    const bool loses_power = life != kLives - 1;
    const Contents start = Resources(*state, mixes_modes()).ReadAll(*state);
    disk.FailOneIn(8);
    const std::map<int64_t, Call> calls = RunCalls(*state, life, loses_power);
    disk.FailOneIn(0);

    std::vector<const Call*> succeeded;
    for (const auto& [id, call] : calls) {
      if (call.succeeded) succeeded.push_back(&call);
      if (!call.succeeded && call.reached_commit) ++refusals;
    }
    successes += succeeded.size();
    const Contents end = Resources(*state, mixes_modes()).ReadAll(*state);
    ASSERT_EQ(Replay(succeeded, start), end);

    if (!loses_power) ASSERT_TRUE(IsOk(state->journal->FlushAll()));
    state.reset();
    state = std::make_unique<StoredState>(disk);
    const Contents recovered = Resources(*state, mixes_modes()).ReadAll(*state);
    CheckRecovery(start, calls, recovered);
    if (!loses_power) EXPECT_EQ(recovered, end);
  }
  // The run must have had enough of each outcome to show anything.
  EXPECT_GT(successes, 400);
  EXPECT_GT(refusals, 10);
}

INSTANTIATE_TEST_SUITE_P(Seeds, SerialModelTest, ::testing::Range(0, 8));

}  // namespace
}  // namespace partita::testing
