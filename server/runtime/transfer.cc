#include "server/runtime/transfer.h"

#include <map>
#include <set>

#include "formats/checkpoint/checkpoint_reader.h"
#include "formats/checkpoint/checkpoint_writer.h"
#include "kernels/resources/table_state.h"
#include "kernels/resources/variable_state.h"
#include "server/state/storage/sqlite/sqlite_storage.h"

namespace partita {
namespace {

// These list the tables, which would otherwise come back as two variables each.
constexpr std::string_view kMutableTables = "_PARTITA_MUTABLE_TABLES";
constexpr std::string_view kFixedTables = "_PARTITA_FIXED_TABLES";
// TensorFlow's record of its Python objects.
constexpr std::string_view kObjectGraph = "_CHECKPOINTABLE_OBJECT_GRAPH";

using States = std::map<std::string, std::shared_ptr<const ResourceState>>;

absl::Status SaveResource(const std::string& name, const ResourceState& state, Allocator& allocator,
                          CheckpointWriter& writer) {
  if (const auto* damaged = state.As<DamagedState>()) return damaged->status();
  if (const auto* table = state.As<TableState>()) {
    ASSIGN_OR_RETURN((const auto [keys, values]), table->table().Export(allocator));
    RETURN_IF_ERROR(writer.Add(name + "-keys", keys));
    return writer.Add(name + "-values", values);
  }
  const auto* variable = state.As<VariableState>();
  if (variable == nullptr)
    return Unimplemented("'", name, "' is a ", state.kind().name, ", which no checkpoint can hold");
  ASSIGN_OR_RETURN(const Tensor value, variable->Read(allocator));
  return writer.Add(name, value);
}

absl::StatusOr<std::shared_ptr<const TableState>> LoadTable(CheckpointReader& reader,
                                                            const std::string& name,
                                                            bool is_mutable) {
  ASSIGN_OR_RETURN(const Tensor keys, reader.Read(name + "-keys"));
  ASSIGN_OR_RETURN(const Tensor values, reader.Read(name + "-values"));
  return TableState::Of(name, keys, values, is_mutable);
}

absl::StatusOr<States> LoadResources(CheckpointReader& reader, const Cancellation& cancellation) {
  const std::vector<std::string> names = reader.Names();
  std::set<std::string, std::less<>> left(names.begin(), names.end());
  left.erase(std::string(kObjectGraph));
  States states;
  for (const std::string_view list : {kMutableTables, kFixedTables}) {
    if (left.erase(std::string(list)) == 0) continue;
    ASSIGN_OR_RETURN(const Tensor tables, reader.Read(list));
    if (tables.dtype() != DType::kString) return InvalidArgument("'", list, "' must hold names");
    for (const std::string& name : tables.values<std::string>()) {
      ASSIGN_OR_RETURN(states[name], LoadTable(reader, name, list == kMutableTables));
      left.erase(name + "-keys");
      left.erase(name + "-values");
    }
  }
  for (const std::string& name : left) {
    RETURN_IF_ERROR(cancellation.Check());
    ASSIGN_OR_RETURN(Tensor value, reader.Read(name));
    states[name] = std::make_shared<const VariableState>(std::move(value));
  }
  return states;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ExportContainer(Runtime& runtime, const Resolver& resolver,
                                                         const std::string& prefix,
                                                         const CallContext& context) {
  if (prefix.empty() || prefix.ends_with('/'))
    return InvalidArgument("a checkpoint's prefix must end in a name, as models/today does");
  // A file cannot be rolled back, so this waits until the snapshot is durable.
  CallContext waiting = context;
  waiting.pending_flush = nullptr;
  ASSIGN_OR_RETURN(const auto listings, ListResources(runtime, resolver, waiting));
  if (listings.empty())
    return NotFound("container '", resolver.default_container(), "' has no variables or tables");

  ASSIGN_OR_RETURN(CheckpointWriter writer,
                   CheckpointWriter::Create(context.FilesOr(runtime), prefix));
  std::vector<std::string> names;
  std::map<std::string_view, std::vector<std::string>> tables;
  for (const auto& [cell, state] : listings) {
    RETURN_IF_ERROR(context.cancellation->Check());
    RETURN_IF_ERROR(SaveResource(cell->name(), *state, runtime.allocator(), writer));
    names.push_back(cell->name());
    if (const auto* table = state->As<TableState>()) {
      tables[table->table().spec().is_mutable ? kMutableTables : kFixedTables].push_back(
          cell->name());
    }
  }
  for (const auto& [list, members] : tables) {
    RETURN_IF_ERROR(
        writer.Add(std::string(list), Tensor::Of<std::string>({std::ssize(members)}, members)));
  }
  RETURN_IF_ERROR(writer.Finish());
  return names;
}

absl::StatusOr<std::vector<std::string>> ImportContainer(Runtime& runtime, const Resolver& resolver,
                                                         const std::string& prefix, bool replace,
                                                         const CallContext& context) {
  ASSIGN_OR_RETURN(CheckpointReader reader,
                   CheckpointReader::Open(context.FilesOr(runtime), prefix, runtime.allocator()));
  ASSIGN_OR_RETURN(const States states, LoadResources(reader, *context.cancellation));
  TransactionOptions options = TransactionFor(runtime, resolver, context, /*writes=*/true);
  std::vector<std::string> names;
  for (const auto& [name, state] : states) {
    names.push_back(name);
    options.claims.push_back({.cell = resolver.CellOf({.name = name}), .writes = true});
  }
  RETURN_IF_ERROR(
      Transaction::Run(std::move(options), [&](Transaction& transaction) -> absl::Status {
        for (const auto& [name, state] : states) {
          const ResourceHandle handle = resolver.Handle("", name);
          ASSIGN_OR_RETURN(const bool exists, transaction.Exists(handle));
          if (exists && !replace) {
            return AlreadyExists("container '", handle.container, "' has a '", name,
                                 "'; ask to replace it, or choose another container");
          }
          RETURN_IF_ERROR(transaction.ReplaceState(handle, state));
        }
        return absl::OkStatus();
      }));
  return names;
}

absl::Status BackUp(Runtime& runtime, const std::string& folder, const CallContext& context) {
  if (folder.empty()) return InvalidArgument("the backup needs a folder");
  const std::string path = absl::StrCat(folder, "/", kDatabaseFileName);
  if (context.FilesOr(runtime).Open(path).ok())
    return AlreadyExists("'", folder, "' already holds a data directory; choose a new folder");
  ASSIGN_OR_RETURN(const std::unique_ptr<WritableFile> file, context.FilesOr(runtime).Create(path));
  RETURN_IF_ERROR(WithContext(
      runtime.journal().Backup(file->staging_path(), [&] { return context.cancellation->Check(); }),
      "cannot back up to '", folder, "'"));
  return file->Publish();
}

}  // namespace partita
