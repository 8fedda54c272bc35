#include "server/state/resources/loaded_records.h"

#include "absl/strings/escaping.h"
#include "server/state/resources/resource_codec.h"
#include "tensor/errors.h"

namespace partita {
namespace {

std::string Describe(const RecordKey& key) {
  return absl::StrCat("'", absl::Utf8SafeCHexEscape(key.name), "' in container '",
                      absl::Utf8SafeCHexEscape(key.container), "'");
}

bool IsDamage(const absl::Status& status) {
  return absl::IsDataLoss(status) || absl::IsInvalidArgument(status);
}

struct Loader {
  absl::Status LoadDurability(const RecordKey& key) {
    const absl::StatusOr<std::string> name = ReadRecord(storage, key);
    if (!name.ok() && !IsDamage(name.status())) return name.status();
    const std::optional<Durability> mode = DurabilityFromName(name.value_or(""));
    if (!mode) {
      warn(absl::StrCat("the stored durability of container '",
                        absl::Utf8SafeCHexEscape(key.container), "' is damaged; using sync"));
    }
    contents.modes[key.container] = mode.value_or(Durability::kSync);
    return absl::OkStatus();
  }

  absl::Status LoadResource(const RecordKey& key) {
    absl::StatusOr<RecordReader> reader = RecordReader::Open(storage, key);
    absl::StatusOr<std::shared_ptr<const ResourceState>> state =
        reader.ok() ? ReadState(*reader, allocator) : reader.status();
    if (!state.ok()) {
      if (!IsDamage(state.status()))
        return WithContext(state.status(), "cannot load ", Describe(key));
      const absl::Status damage =
          DataLoss("the stored value of ", Describe(key), " is damaged: ", state.status().message(),
                   "; delete it and create it again, or restore a backup");
      warn(damage.message());
      state = std::make_shared<const DamagedState>(damage);
    }
    // The first measurement may be slow, so it is made here rather than under the store's mutex.
    (*state)->QuotaBytes();
    contents.resources.push_back({.key = key, .state = *std::move(state)});
    return absl::OkStatus();
  }

  absl::Status LoadString(const RecordKey& key, std::string_view noun, std::string_view remedy,
                          std::vector<LoadedRecords::Record>& records) {
    absl::StatusOr<std::string> bytes = ReadRecord(storage, key);
    if (!bytes.ok()) {
      if (!IsDamage(bytes.status()))
        return WithContext(bytes.status(), "cannot load ", noun, " ", Describe(key));
      bytes = DataLoss("the stored ", noun, " ", Describe(key),
                       " is damaged: ", bytes.status().message(), "; ", remedy);
      warn(bytes.status().message());
    }
    records.push_back({.key = key, .bytes = std::move(bytes)});
    return absl::OkStatus();
  }

  Storage& storage;
  Allocator& allocator;
  const std::function<void(std::string_view)>& warn;
  LoadedRecords contents;
};

}  // namespace

absl::StatusOr<LoadedRecords> LoadedRecords::Load(
    Storage& storage, std::span<const RecordKey> keys, Allocator& allocator,
    const std::function<void(std::string_view)>& warn) {
  Loader loader{.storage = storage, .allocator = allocator, .warn = warn};
  LoadedRecords& contents = loader.contents;
  for (const RecordKey& key : keys) {
    if (key.kind == RecordKind::kDurability) RETURN_IF_ERROR(loader.LoadDurability(key));
    if (key.kind == RecordKind::kResource) RETURN_IF_ERROR(loader.LoadResource(key));
    if (key.kind == RecordKind::kFunction)
      RETURN_IF_ERROR(loader.LoadString(key, "function", "register it again", contents.functions));
    if (key.kind == RecordKind::kModel)
      RETURN_IF_ERROR(loader.LoadString(key, "model", "add it again", contents.models));
  }
  return std::move(contents);
}

}  // namespace partita
