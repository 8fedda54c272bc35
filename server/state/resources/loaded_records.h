#ifndef PARTITA_SERVER_STATE_RESOURCES_LOADED_RECORDS_H_
#define PARTITA_SERVER_STATE_RESOURCES_LOADED_RECORDS_H_

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kernels/framework/resource_state.h"
#include "server/state/storage/durability.h"
#include "server/state/storage/storage.h"
#include "tensor/allocator.h"

namespace partita {

// Decoded records, as recovery or a replica has read them from storage.
struct LoadedRecords {
  struct Resource {
    RecordKey key;
    // A DamagedState if the record is corrupt.
    std::shared_ptr<const ResourceState> state;
  };
  // A record that holds one string: a function or a model.
  struct Record {
    RecordKey key;
    absl::StatusOr<std::string> bytes;
  };

  // A corrupt record is reported to `warn`, and does not fail the load. Running out of memory does.
  static absl::StatusOr<LoadedRecords> Load(Storage& storage, std::span<const RecordKey> keys,
                                            Allocator& allocator,
                                            const std::function<void(std::string_view)>& warn);

  std::map<std::string, Durability> modes;
  std::vector<Resource> resources;
  std::vector<Record> functions;
  std::vector<Record> models;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_RESOURCES_LOADED_RECORDS_H_
