#ifndef PARTITA_KERNELS_RESOURCES_ROW_HISTORY_H_
#define PARTITA_KERNELS_RESOURCES_ROW_HISTORY_H_

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "kernels/resources/row_patch.h"

namespace partita {

// The versions (as in MVCC) of a tensor that changes a few rows at a time: a base, and the patches
// committed since. Version n is the base with the first n patches applied.
//
// A patch is folded into the base once no pinned version is older and nobody else holds the base.
// So a commit costs only its rows, whoever is reading. Thread-safe.
class RowHistory {
 public:
  // The base is version 0.
  explicit RowHistory(Tensor base) : base_(std::move(base)) {}

  // Only pinned versions may be read.
  void Pin(uint64_t version);
  void Unpin(uint64_t version);

  // False if `version` is not the newest, or the patches that readers hold back
  // have grown so large that a fresh copy is cheaper.
  bool CanExtend(uint64_t version) const;
  // Adds and returns the next version.
  uint64_t Append(std::shared_ptr<const RowPatch> patch);

  // Returns the base itself if it is that version, and a patched copy otherwise.
  absl::StatusOr<Tensor> Read(uint64_t version, Allocator& allocator);
  void ReadRows(uint64_t version, std::span<const int64_t> rows, Tensor& values) const;

 private:
  struct RowVersion {
    uint64_t version;
    const std::byte* values;
  };

  void FoldPatches();

  mutable std::mutex mutex_;
  Tensor base_;
  uint64_t base_version_ = 0;
  // patches_[i] makes version base_version_ + i + 1.
  std::deque<std::shared_ptr<const RowPatch>> patches_;
  size_t patch_bytes_ = 0;
  // The versions of each patched row, oldest first.
  absl::flat_hash_map<int64_t, absl::InlinedVector<RowVersion, 1>> row_versions_;
  // How often each version is pinned.
  std::map<uint64_t, int> pins_;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_RESOURCES_ROW_HISTORY_H_
