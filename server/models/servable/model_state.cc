#include "server/models/servable/model_state.h"

#include "absl/strings/str_replace.h"
#include "server/cluster/cluster.h"
#include "server/runtime/variables.h"

namespace partita {
namespace {

VersionContent ContentOf(const std::filesystem::path& folder) {
  return VersionContent::Read(folder, FolderStamp::Of(folder));
}

}  // namespace

std::string RealmOfModel(std::string_view realm, const std::string& name) {
  return absl::StrCat(realm, "/", absl::StrReplaceAll(name, {{"%", "%25"}, {"/", "%2F"}}));
}

absl::Status ModelState::StartedFromOtherFiles() {
  return FailedPrecondition(
      "its stored state started from other files; give these a new version, or erase that "
      "state with `partita models remove --forget`");
}

ModelState::ModelState(Runtime& runtime, const Resolver& resolver, const std::string& model,
                       bool is_durable, Source source)
    : runtime_(runtime),
      resolver_(resolver),
      is_durable_(is_durable),
      source_(std::move(source)),
      content_(source_.folder.empty() ? std::nullopt : std::optional(ContentOf(source_.folder))),
      mark_resolver_(
          is_durable ? resolver
                     : Resolver(runtime.store(), RealmOfModel(kMemoryModelRealm, model), "marks")),
      mark_(is_durable ? "_restored_from" : resolver.realm_prefix()) {}

ModelState::~ModelState() {
  LocalShards& shards = runtime_.store().shards();
  const int64_t token = shards.TokenOf(GroupOf(mark_resolver_.realm_prefix()));
  if (is_durable_ || token == 0 || !shards.has_lease()) return;
  const Cancellation never;
  Variables(runtime_, mark_resolver_, {.cancellation = &never, .token = token})
      .Delete(mark_)
      .IgnoreError();
}

absl::StatusOr<bool> ModelState::IsMarked(const CallContext& context) const {
  const absl::StatusOr<Tensor> mark = Variables(runtime_, mark_resolver_, context).Read(mark_);
  if (absl::IsNotFound(mark.status())) return false;
  RETURN_IF_ERROR(mark.status());
  if (Identical(*mark, Tensor::Scalar<int64_t>(source_.checksum))) return true;
  return StartedFromOtherFiles();
}

absl::Status ModelState::Run(const Step& step, const CallContext& context) const {
  ASSIGN_OR_RETURN(const std::shared_ptr<const Callable> function,
                   Callable::Create(step.module, runtime_, resolver_));
  return function->Call(step.paths, context,
                        [](std::span<const Tensor>) { return absl::OkStatus(); });
}

absl::Status ModelState::Restore(const CallContext& context) const {
  RETURN_IF_ERROR(WithContext(Run(source_.restore, context), "restoring"));
  return WithContext(Run(source_.init, context), "initialising");
}

absl::Status ModelState::RestoreUnlessMarked(const CallContext& context) const {
  ASSIGN_OR_RETURN(const bool is_marked, IsMarked(context));
  if (is_marked) return absl::OkStatus();
  // Clears what an unfinished attempt, or an earlier period as the owner, has left behind.
  RETURN_IF_ERROR(ClearRealm(runtime_, resolver_, context));
  RETURN_IF_ERROR(Restore(context));
  if (content_ && !content_->IsSameModel(ContentOf(source_.folder)))
    return absl::UnavailableError("the version's files were replaced before it could be restored");
  return Variables(runtime_, mark_resolver_, context)
      .Create(mark_, Tensor::Scalar<int64_t>(source_.checksum), /*if_absent=*/false)
      .status();
}

absl::Status ModelState::SetUp(const Cancellation& cancellation) const {
  const CallContext context{.cancellation = &cancellation, .files = source_.files};
  return is_durable_ ? RestoreUnlessMarked(context) : Restore(context);
}

absl::Status ModelState::EnsureOwned(const CallContext& context) const {
  LocalShards& shards = runtime_.store().shards();
  const std::string_view group = GroupOf(mark_resolver_.realm_prefix());
  while (true) {
    ASSIGN_OR_RETURN(const bool is_marked, IsMarked({.cancellation = context.cancellation,
                                                     .redirect = context.redirect}));
    if (is_marked) return absl::OkStatus();
    const std::lock_guard lock(mutex_);
    // The fencing token keeps this from clearing what another owner has set up meanwhile. The
    // caller's deadline is ignored, since it may be too short ever to let the restore finish.
    const int64_t token = shards.TokenOf(group);
    if (token == 0) continue;
    // Until it is marked, the group may look empty.
    const ShardManager::Pin pin = runtime_.cluster()->shard_manager().PinEmpty();
    const Cancellation never;
    const absl::Status status =
        RestoreUnlessMarked({.cancellation = &never, .files = source_.files, .token = token});
    if (shards.TokenOf(group) == token) return status;
  }
}

}  // namespace partita
