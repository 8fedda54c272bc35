#ifndef PARTITA_SERVER_RUNTIME_RUNTIME_H_
#define PARTITA_SERVER_RUNTIME_RUNTIME_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "formats/io/file.h"
#include "server/cluster/settings.h"
#include "server/compiler/passes/target.h"
#include "server/device/device_manager.h"
#include "server/executor/hoist_cache.h"
#include "server/state/transaction/journal.h"
#include "server/state/transaction/request_log.h"

namespace partita {

// A realm is a namespace of containers. These three are stored, so their names are part of the
// stored format.
inline constexpr std::string_view kNativeRealm = "native";
inline constexpr std::string_view kSessionRealm = "session";
// A durable model's name and version follow this one.
inline constexpr std::string_view kModelRealm = "model";
// On replicas, the lease on this realm says which one holds the state of a model that is not
// durable. Nothing in it is stored.
inline constexpr std::string_view kMemoryModelRealm = "memory";

// Declared in server/cluster/cluster.h.
class Cluster;

// What all the APIs share: the devices, the resource store, the journal and the cluster. The daemon
// has one, which outlives every session, container and tensor.
class Runtime {
 public:
  // The largest quota. See kMaxQuotaBytes.
  static constexpr int64_t kMaxStoredMebibytes = 4'000'000;

  struct Options {
    DeviceManager::Options devices;
    // With neither of these two, nothing can be stored. With both, `data_dir` is not used.
    std::string data_dir;
    std::optional<ReplicaSettings> replica;
    // The default for stored containers whose durability was never set.
    Durability durability = Durability::kSync;
    // The storage quota. Zero derives one from the sizes of the memory and the disk.
    int64_t max_stored_bytes = 0;
    // File ops reach only below this folder. If it is empty, they are refused.
    std::string file_root;
    // How many calls with the same shapes run the generic plan before those
    // shapes get a plan of their own.
    int specialize_after = 2;
    PassSet disabled_passes;
    GpuWork gpu_work = GpuWork::kWorthwhile;
    RequestLog::Limits retry_window;
    // The most nodes in the functions of a native container, or in a session's graph and functions.
    int64_t max_nodes = 2'000'000;
    // See TransactionOptions.
    void (*is_waiting)() = nullptr;
    // Gets each line that a call prints.
    std::function<void(std::string_view)> print = [](std::string_view) {};
    std::function<void(std::string_view)> warn = [](std::string_view) {};
  };

  // Opens the data directory and loads its resources. A replica has yet to join its cluster.
  static absl::StatusOr<std::unique_ptr<Runtime>> Create(const Options& options);
  ~Runtime();

  const Options& options() const { return options_; }
  bool has_storage() const { return options_.replica || !options_.data_dir.empty(); }
  // Null unless it is a replica.
  Cluster* cluster() const { return cluster_.get(); }
  DeviceManager& devices() { return devices_; }
  Allocator& allocator() { return devices_.host_allocator(); }
  HoistCache& hoist_cache() { return hoist_cache_; }
  ResourceStore& store() { return store_; }
  Journal& journal() { return *journal_; }
  const FileAccess& files() const { return *files_; }
  // Returns access to the files in one folder of the file root.
  absl::StatusOr<std::unique_ptr<FileAccess>> FilesIn(const std::string& folder) const;
  // The times taken to compile generic plans, and specialised ones.
  SharedTimings& compile_times() { return compile_times_; }
  SharedTimings& specialize_times() { return specialize_times_; }
  // The logs are separate because every step of a session has an id, which would evict native ids.
  RequestLog& native_requests() { return *native_requests_; }
  RequestLog& session_requests() { return *session_requests_; }

 private:
  explicit Runtime(const Options& options);

  absl::StatusOr<std::unique_ptr<Storage>> OpenStorage();

  const Options options_;
  DeviceManager devices_;
  // The other three quarters of the memory are for variables and calls.
  HoistCache hoist_cache_{static_cast<int64_t>(devices_.host_allocator().budget() / 4)};
  ResourceStore store_;
  std::unique_ptr<Journal> journal_;
  std::unique_ptr<FileAccess> files_;
  SharedTimings compile_times_;
  SharedTimings specialize_times_;
  std::optional<RequestLog> native_requests_;
  std::optional<RequestLog> session_requests_;
  std::unique_ptr<Cluster> cluster_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RUNTIME_RUNTIME_H_
