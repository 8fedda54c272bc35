// Journal's reading of storage at start-up.

#include "absl/strings/escaping.h"
#include "kernels/tensor/errors.h"
#include "server/state/journal.h"
#include "server/state/resource_codec.h"

namespace partita {
namespace {

std::string Describe(const RecordKey& key) {
  return absl::StrCat("'", absl::Utf8SafeCHexEscape(key.name), "' in container '",
                      absl::Utf8SafeCHexEscape(key.container), "'");
}

// What is not damage, such as too little memory, must stop the daemon instead.
bool IsDamage(const absl::Status& status) {
  return absl::IsDataLoss(status) || absl::IsInvalidArgument(status);
}

}  // namespace

absl::Status Journal::Load(Allocator& allocator) {
  store_.policy_.by_realm = options_.realm_durability;
  absl::StatusOr<std::vector<RecordKey>> keys = storage_->List();
  RETURN_IF_ERROR(WithContext(
      keys.status(), "cannot list what the data directory holds; restore it from a backup"));
  for (const RecordKey& key : *keys) {
    if (key.kind == RecordKind::kDurability) RETURN_IF_ERROR(LoadDurability(key));
  }
  for (const RecordKey& key : *keys) {
    if (key.kind == RecordKind::kResource) RETURN_IF_ERROR(LoadResource(key, allocator));
    if (key.kind != RecordKind::kFunction) continue;
    absl::StatusOr<std::string> bytes = ReadRecord(*storage_, key);
    if (!bytes.ok()) {
      if (!IsDamage(bytes.status()))
        return WithContext(bytes.status(), "cannot load function ", Describe(key));
      bytes = DataLoss("the stored function ", Describe(key),
                       " is damaged: ", bytes.status().message(), "; register it again");
      options_.warn(bytes.status().message());
    }
    definitions_.push_back({.key = key, .bytes = std::move(bytes)});
  }
  return absl::OkStatus();
}

absl::Status Journal::LoadDurability(const RecordKey& key) {
  const absl::StatusOr<std::string> name = ReadRecord(*storage_, key);
  if (!name.ok() && !IsDamage(name.status())) return name.status();
  const std::optional<Durability> mode = DurabilityFromName(name.value_or(""));
  if (!mode) {
    options_.warn(absl::StrCat("the stored durability of container '",
                               absl::Utf8SafeCHexEscape(key.container),
                               "' is damaged; using sync"));
  }
  store_.policy_.by_container[key.container] = mode.value_or(Durability::kSync);
  return absl::OkStatus();
}

absl::Status Journal::LoadResource(const RecordKey& key, Allocator& allocator) {
  absl::StatusOr<RecordReader> reader = RecordReader::Open(*storage_, key);
  absl::StatusOr<std::shared_ptr<const ResourceState>> state =
      reader.ok() ? ReadState(*reader, allocator) : reader.status();
  if (!state.ok()) {
    if (!IsDamage(state.status()))
      return WithContext(state.status(), "cannot load ", Describe(key));
    const absl::Status damage =
        DataLoss("the stored value of ", Describe(key), " is damaged: ", state.status().message(),
                 "; delete it and create it again, or restore a backup");
    options_.warn(damage.message());
    state = std::make_shared<const DamagedState>(damage);
  }
  store_.Restore(key.container, key.name, *std::move(state));
  return absl::OkStatus();
}

}  // namespace partita
