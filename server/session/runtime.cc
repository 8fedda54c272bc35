#include "server/session/runtime.h"

#include "formats/rooted_files.h"
#include "server/cluster/cluster.h"
#include "server/state/no_storage.h"
#include "server/state/sqlite_storage.h"

namespace partita {

Runtime::Runtime(const Options& options) : options_(options), devices_(options.devices) {}
Runtime::~Runtime() = default;

absl::StatusOr<std::unique_ptr<Storage>> Runtime::OpenStorage() {
  if (options_.replica) return Cluster::OpenStorage(*options_.replica, store_.holdings());
  if (options_.data_dir.empty()) return std::make_unique<NoStorage>();
  return OpenSqliteStorage(options_.data_dir);
}

absl::StatusOr<std::unique_ptr<Runtime>> Runtime::Create(const Options& options) {
  std::unique_ptr<Runtime> runtime(new Runtime(options));
  ASSIGN_OR_RETURN(std::unique_ptr<Storage> storage, runtime->OpenStorage());
  absl::StatusOr<std::unique_ptr<FileAccess>> files = runtime->FilesIn("");
  RETURN_IF_ERROR(WithContext(files.status(), "--file_root"));
  runtime->files_ = *std::move(files);

  Journal::Options journal{.loads_all = !options.replica, .warn = options.warn};
  if (options.replica) journal.place = "PostgreSQL";
  journal.realm_durability.emplace(kNativeRealm, options.durability.value_or(Durability::kSync));
  journal.realm_durability.emplace(kModelRealm, options.durability.value_or(Durability::kSync));
  journal.realm_durability.emplace(kSessionRealm,
                                   options.durability.value_or(Durability::kPeriodic));
  ASSIGN_OR_RETURN(runtime->journal_, Journal::Open(std::move(storage), runtime->store_,
                                                    runtime->allocator(), journal));
  runtime->native_requests_.emplace(runtime->store_, kNativeRealm, options.retry_window);
  runtime->session_requests_.emplace(runtime->store_, kPrivateRealmPrefix, options.retry_window);
  if (options.replica) {
    runtime->cluster_ = std::make_unique<Cluster>(*options.replica,
                                                  LocalState{.store = runtime->store_,
                                                             .journal = *runtime->journal_,
                                                             .requests = runtime->native_requests(),
                                                             .allocator = runtime->allocator()});
  }
  return runtime;
}

absl::StatusOr<std::unique_ptr<FileAccess>> Runtime::FilesIn(const std::string& folder) const {
  // Or a session could read what native containers have stored.
  const std::string database = absl::StrCat(options_.data_dir, "/", kDatabaseFileName);
  return FilesInFolder(options_.file_root, folder, database);
}

}  // namespace partita
