// Kinds of resource that only this file knows must work without any help from the state layer.

#include <memory>
#include <string>
#include <utility>

#include "kernels/framework/resource_access.h"
#include "kernels/resources/variable.h"
#include "tests/support/checks.h"
#include "tests/unit/server/stored_state.h"

namespace partita::testing {
namespace {

using enum absl::StatusCode;

struct Tally final : SimpleResource<Tally> {
  static constexpr ResourceKind kKind{.name = "tally"};

  int count = 0;
};

struct Bookmark final : SimpleResource<Bookmark> {
  static constexpr ResourceKind kKind = TransientKind("bookmark");

  int count = 0;
};

// It is built once and shared, and cannot be copied.
struct Vocabulary final : SimpleResource<Vocabulary> {
  static constexpr ResourceKind kKind{.name = "vocabulary"};

  std::unique_ptr<const std::string> words;
};

class ResourceKindTest : public ::testing::Test {
 protected:
  template <typename T>
  static absl::Status Increment(ResourceAccess& call, const ResourceHandle& handle) {
    ASSIGN_OR_RETURN(const std::shared_ptr<T> own, call.Change<T>(handle));
    ++own->count;
    return absl::OkStatus();
  }

  template <typename T>
  absl::StatusOr<std::shared_ptr<const T>> Committed(const ResourceHandle& handle) {
    absl::StatusOr<std::shared_ptr<const T>> seen;
    RETURN_IF_ERROR(state->Run(
        false, [&](Transaction& call) { return (seen = call.Read<T>(handle)).status(); }));
    return seen;
  }

  ResourceHandle Create(std::string_view name, std::shared_ptr<const ResourceState> initial) {
    ResourceHandle handle = state->resolver.Handle("", name);
    EXPECT_TRUE(IsOk(
        state->Run(true, [&](Transaction& call) { return call.ReplaceState(handle, initial); })));
    return handle;
  }

  FakeDisk disk;
  std::unique_ptr<StoredState> state = std::make_unique<StoredState>(disk);
};

TEST_F(ResourceKindTest, AChangeIsPrivateUntilItIsCommitted) {
  const ResourceHandle tally = Create("t", std::make_shared<Tally>());
  EXPECT_TRUE(IsOk(state->Run(true, [&](Transaction& call) -> absl::Status {
    RETURN_IF_ERROR(Increment<Tally>(call, tally));
    RETURN_IF_ERROR(Increment<Tally>(call, tally));
    EXPECT_EQ(call.Read<Tally>(tally).value()->count, 2);
    EXPECT_EQ(Committed<Tally>(tally).value()->count, 0);
    return absl::OkStatus();
  })));
  EXPECT_EQ(Committed<Tally>(tally).value()->count, 2);
}

TEST_F(ResourceKindTest, AReaderKeepsItsSnapshot) {
  const ResourceHandle tally = Create("t", std::make_shared<Tally>());
  const auto increment = [&](Transaction& call) { return Increment<Tally>(call, tally); };
  EXPECT_TRUE(IsOk(state->Run(false, [&](Transaction& reader) -> absl::Status {
    RETURN_IF_ERROR(reader.Read<Tally>(tally).status());
    RETURN_IF_ERROR(state->Run(true, increment));
    EXPECT_EQ(reader.Read<Tally>(tally).value()->count, 0);
    return absl::OkStatus();
  })));
  EXPECT_EQ(Committed<Tally>(tally).value()->count, 1);
}

TEST_F(ResourceKindTest, TheKindDecidesWhetherAFailureRollsItBack) {
  const ResourceHandle tally = Create("t", std::make_shared<Tally>());
  ResourceHandle bookmark;
  ASSERT_TRUE(IsOk(state->Run(false, [&](Transaction& call) {
    bookmark = call.NewAnonymous("b", std::make_shared<Bookmark>());
    return Increment<Bookmark>(call, bookmark);
  })));
  for (const absl::StatusCode code : {kInvalidArgument, kCancelled}) {
    const absl::Status status = state->Run(true, [&](Transaction& call) -> absl::Status {
      RETURN_IF_ERROR(Increment<Tally>(call, tally));
      RETURN_IF_ERROR(Increment<Bookmark>(call, bookmark));
      return {code, "declined"};
    });
    EXPECT_TRUE(Fails(status, code, "declined"));
    EXPECT_EQ(Committed<Tally>(tally).value()->count, 0);
    // An interruption rolls back every kind.
    EXPECT_EQ(Committed<Bookmark>(bookmark).value()->count, 2);
  }
}

TEST_F(ResourceKindTest, AnImmutableKindIsSharedAndKeptApartFromOthers) {
  const auto built = std::make_shared<Vocabulary>();
  const ResourceHandle vocabulary = Create("v", built);
  EXPECT_EQ(Committed<Vocabulary>(vocabulary).value(), built);
  EXPECT_TRUE(
      Fails(Committed<Tally>(vocabulary), kInvalidArgument, "'v' is a vocabulary, not a tally"));
  EXPECT_TRUE(Fails(Committed<Bookmark>(vocabulary), kInvalidArgument, "not a bookmark's"));
  EXPECT_TRUE(Fails(Committed<Tally>(state->resolver.Handle("", "none")), kFailedPrecondition,
                    "tally 'none' in container 'sync' is uninitialized"));
}

TEST_F(ResourceKindTest, AKindWithNoCodecLeavesNoRecordBehind) {
  ASSERT_TRUE(IsOk(state->Run(true, [&](Transaction& call) {
    return AssignVariable(call, state->resolver.Handle("", "t"), Tensor::Scalar(1));
  })));
  Create("t", std::make_shared<Tally>());
  state.reset();
  state = std::make_unique<StoredState>(disk);
  EXPECT_TRUE(state->store.List("test/sync").empty());
}

}  // namespace
}  // namespace partita::testing
