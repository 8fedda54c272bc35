#ifndef PARTITA_SERVER_DEVICE_GPU_KERNEL_CACHE_H_
#define PARTITA_SERVER_DEVICE_GPU_KERNEL_CACHE_H_

#include <filesystem>
#include <memory>
#include <mutex>
#include <string>

#include "kernels/gpu/driver.h"
#include "server/device/lru_cache.h"

namespace partita::gpu {

// Compiles each generated GPU kernel once, and caches it in memory and on disk. A file that cannot
// be read, written or verified only costs another compilation. Thread-safe.
class KernelCache {
 public:
  // With an empty folder, nothing is stored.
  KernelCache(Driver& driver, std::filesystem::path folder)
      : driver_(driver), folder_(std::move(folder)) {}

  // `source` is compiled with the device library in front of it.
  absl::StatusOr<std::shared_ptr<const PreparedCall>> Load(const std::string& source);

 private:
  // The disk cache is direct-mapped: a kernel hashes to one of this many files, and overwrites it.
  static constexpr uint32_t kMaxFiles = 4096;
  static constexpr size_t kMaxLoaded = 1024;

  absl::StatusOr<std::shared_ptr<const PreparedCall>> ReadOrCompile(const std::string& program);

  Driver& driver_;
  const std::filesystem::path folder_;
  std::mutex mutex_;
  LruCache<std::shared_ptr<const PreparedCall>> loaded_{kMaxLoaded};
};

}  // namespace partita::gpu

#endif  // PARTITA_SERVER_DEVICE_GPU_KERNEL_CACHE_H_
