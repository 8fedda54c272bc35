#include "server/runtime/runtime.h"

#include <algorithm>
#include <filesystem>

#include "formats/io/rooted_files.h"
#include "server/cluster/cluster.h"
#include "server/state/storage/no_storage.h"
#include "server/state/storage/sqlite/sqlite_storage.h"

namespace partita {
namespace {

// What is stored must fit in memory when it is next loaded. It must also leave room on the disk for
// the log, and for the changes that are appended to records.
int64_t DefaultQuota(const Runtime::Options& options) {
  uint64_t bytes =
      std::max<uint64_t>(options.devices.memory_bytes, DeviceManager::DefaultMemoryBytes());
  if (!options.replica && !options.data_dir.empty()) {
    const std::filesystem::path folder(options.data_dir);
    std::error_code error;
    const uint64_t held = std::filesystem::file_size(folder / kDatabaseFileName, error);
    const uint64_t disk = error ? 0 : held + std::filesystem::space(folder, error).available;
    if (!error) bytes = std::min(bytes, disk / 2);
  }
  return static_cast<int64_t>(std::clamp<uint64_t>(bytes >> 20, 1, Runtime::kMaxStoredMebibytes)
                              << 20);
}

}  // namespace

Runtime::Runtime(const Options& options) : options_(options), devices_(options.devices) {}
Runtime::~Runtime() = default;

absl::StatusOr<std::unique_ptr<Storage>> Runtime::OpenStorage() {
  if (options_.replica) return Cluster::OpenStorage(*options_.replica, store_.shards());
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
  for (const std::string_view realm : {kNativeRealm, kModelRealm, kSessionRealm})
    journal.realm_durability.emplace(realm, options.durability);
  runtime->store_.quota().set_limit(options.max_stored_bytes > 0 ? options.max_stored_bytes
                                                                 : DefaultQuota(options));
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
  // The database is hidden, or else a session could read what native containers have stored.
  const std::string database = absl::StrCat(options_.data_dir, "/", kDatabaseFileName);
  return FilesInFolder(options_.file_root, folder, database);
}

}  // namespace partita
