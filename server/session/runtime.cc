#include "server/session/runtime.h"

#include "formats/rooted_files.h"
#include "server/state/no_storage.h"
#include "server/state/sqlite_storage.h"

namespace partita {

absl::StatusOr<std::unique_ptr<Runtime>> Runtime::Create(const Options& options) {
  if (options.data_dir.empty()) return Create(options, std::make_unique<NoStorage>());
  ASSIGN_OR_RETURN(std::unique_ptr<Storage> storage, OpenSqliteStorage(options.data_dir));
  return Create(options, std::move(storage));
}

absl::StatusOr<std::unique_ptr<Runtime>> Runtime::Create(const Options& options,
                                                         std::unique_ptr<Storage> storage) {
  std::unique_ptr<Runtime> runtime(new Runtime(options));
  absl::StatusOr<std::unique_ptr<FileAccess>> files = runtime->FilesIn("");
  RETURN_IF_ERROR(WithContext(files.status(), "--file_root"));
  runtime->files_ = *std::move(files);

  Journal::Options journal{.warn = options.warn};
  journal.realm_durability.emplace(kNativeRealm, options.durability.value_or(Durability::kSync));
  journal.realm_durability.emplace(kModelRealm, options.durability.value_or(Durability::kSync));
  journal.realm_durability.emplace(kSessionRealm,
                                   options.durability.value_or(Durability::kPeriodic));
  ASSIGN_OR_RETURN(runtime->journal_, Journal::Open(std::move(storage), runtime->store_,
                                                    runtime->allocator(), journal));
  runtime->native_requests_.emplace(runtime->store_, kNativeRealm, options.retry_window);
  runtime->session_requests_.emplace(runtime->store_, kPrivateRealmPrefix, options.retry_window);
  return runtime;
}

absl::StatusOr<std::unique_ptr<FileAccess>> Runtime::FilesIn(const std::string& folder) const {
  // Or a session could read what native containers have stored.
  const std::string database = absl::StrCat(options_.data_dir, "/", kDatabaseFileName);
  return FilesInFolder(options_.file_root, folder, database);
}

}  // namespace partita
