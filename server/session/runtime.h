#ifndef PARTITA_SERVER_SESSION_RUNTIME_H_
#define PARTITA_SERVER_SESSION_RUNTIME_H_

#include <memory>
#include <string>

#include "formats/file.h"
#include "server/device/device_manager.h"
#include "server/state/resource_store.h"

namespace partita {

// What all callers share. It outlives every session, container and tensor.
class Runtime {
 public:
  struct Options {
    DeviceManager::Options devices;
    // File ops reach only below this folder. If it is empty, they are refused.
    std::string file_root;
    // How many calls with the same shapes run the generic plan before those
    // shapes get a plan of their own.
    int specialize_after = 2;
  };

  static absl::StatusOr<std::unique_ptr<Runtime>> Create(const Options& options);

  const Options& options() const { return options_; }
  DeviceManager& devices() { return devices_; }
  Allocator& allocator() { return devices_.host_allocator(); }
  ResourceStore& store() { return store_; }
  const FileAccess& files() const { return *files_; }

 private:
  Runtime(const Options& options, std::unique_ptr<FileAccess> files)
      : options_(options), devices_(options.devices), files_(std::move(files)) {}

  const Options options_;
  DeviceManager devices_;
  ResourceStore store_;
  std::unique_ptr<FileAccess> files_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_SESSION_RUNTIME_H_
