#include "kernels/resources/row_history.h"

#include <algorithm>

#include "tensor/errors.h"

namespace partita {
namespace {

// What a patch costs beyond its values, so that many tiny ones count too.
constexpr size_t kPatchOverhead = 512;

size_t CostOf(const RowPatch& patch) { return patch.byte_size() + kPatchOverhead; }

}  // namespace

void RowHistory::Pin(uint64_t version) {
  const std::lock_guard lock(mutex_);
  ++pins_[version];
}

void RowHistory::Unpin(uint64_t version) {
  const std::lock_guard lock(mutex_);
  if (--pins_[version] == 0) pins_.erase(version);
  FoldPatches();
}

bool RowHistory::CanExtend(uint64_t version) const {
  const std::lock_guard lock(mutex_);
  return version == base_version_ + patches_.size() && patch_bytes_ <= base_.byte_size();
}

uint64_t RowHistory::Append(std::shared_ptr<const RowPatch> patch) {
  const std::lock_guard lock(mutex_);
  const uint64_t version = base_version_ + patches_.size() + 1;
  for (int64_t position = 0; position < std::ssize(patch->rows()); ++position) {
    row_versions_[patch->rows()[position]].push_back(
        {.version = version, .values = patch->RowAt(position)});
  }
  patch_bytes_ += CostOf(*patch);
  patches_.push_back(std::move(patch));
  return version;
}

void RowHistory::FoldPatches() {
  if (pins_.empty() || !base_.IsUnique()) return;
  const uint64_t oldest = pins_.begin()->first;
  for (; base_version_ < oldest; ++base_version_) {
    const RowPatch& patch = *patches_.front();
    patch.ApplyTo(base_);
    for (const int64_t row : patch.rows()) {
      const auto entry = row_versions_.find(row);
      if (entry == row_versions_.end()) continue;
      auto& versions = entry->second;
      versions.erase(versions.begin(),
                     std::ranges::upper_bound(versions, oldest, {}, &RowVersion::version));
      if (versions.empty()) row_versions_.erase(entry);
    }
    patch_bytes_ -= CostOf(patch);
    patches_.pop_front();
  }
}

absl::StatusOr<Tensor> RowHistory::Read(uint64_t version, Allocator& allocator) {
  Tensor base;
  std::vector<std::shared_ptr<const RowPatch>> patches;
  {
    const std::lock_guard lock(mutex_);
    FoldPatches();
    base = base_;
    patches.assign(patches_.begin(),
                   patches_.begin() + static_cast<ptrdiff_t>(version - base_version_));
  }
  if (patches.empty()) return base;
  ASSIGN_OR_RETURN(Tensor copy, base.Clone(allocator));
  for (const auto& patch : patches) patch->ApplyTo(copy);
  return copy;
}

// Copying the rows needs no lock. Folding writes only those rows of the base that are in patches up
// to the oldest pinned version, and this reads such rows from the patches.
void RowHistory::ReadRows(uint64_t version, std::span<const int64_t> rows, Tensor& values) const {
  if (rows.empty()) return;
  const size_t row_bytes = values.byte_size() / rows.size();
  std::vector<const std::byte*> sources(rows.size());
  std::vector<std::shared_ptr<const RowPatch>> in_use;
  {
    const std::lock_guard lock(mutex_);
    for (size_t i = 0; i < rows.size(); ++i) {
      sources[i] = base_.data() + rows[i] * row_bytes;
      const auto entry = row_versions_.find(rows[i]);
      if (entry == row_versions_.end()) continue;
      const auto* newer =
          std::ranges::upper_bound(entry->second, version, {}, &RowVersion::version);
      if (newer == entry->second.begin()) continue;
      const RowVersion& visible = *std::prev(newer);
      sources[i] = visible.values;
      const auto& patch = patches_[visible.version - base_version_ - 1];
      if (in_use.empty() || in_use.back() != patch) in_use.push_back(patch);
    }
  }
  const int64_t row_size = values.size() / std::ssize(rows);
  for (size_t i = 0; i < rows.size(); ++i) {
    CopyElements(values.dtype(), sources[i], values.mutable_data() + i * row_bytes, row_size);
  }
}

}  // namespace partita
