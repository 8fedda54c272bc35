#include "client/cpp/table.h"

#include "client/cpp/internal/array_state.h"
#include "client/cpp/internal/remote.h"
#include "client/cpp/ops.h"
#include "client/cpp/scopes.h"

namespace partita::client {
namespace {

absl::StatusOr<std::shared_ptr<Resource>> MakeTable(const ResourceRequest& request) {
  ASSIGN_OR_RETURN(const std::shared_ptr<internal::Remote> remote, internal::Remote::Current());
  auto table = std::make_shared<Table>(internal::HandleTo(
      std::make_shared<const internal::RemoteResource>(remote, request.name, TensorSpec())));
  const InitScope at_once;
  RETURN_IF_ERROR(
      table->Insert(request.arguments[0].array(), request.arguments[1].array()).status());
  return table;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Table>> Table::Create(const Array& keys, const Array& values,
                                                     const std::string& name) {
  ResourceRequest request{.type = "Table",
                          .name = name.empty() ? "" : VariableScope::Current() + name,
                          .arguments = Nest::List({keys, values})};
  ASSIGN_OR_RETURN(const std::shared_ptr<Resource> resource,
                   CreateResource(std::move(request), MakeTable));
  std::shared_ptr<Table> table = std::dynamic_pointer_cast<Table>(resource);
  if (table == nullptr) return InvalidArgument("a creator gave a resource that is not a table");
  return table;
}

Array Table::Find(const Array& keys, const Array& missing) const {
  return Op("LookupTableFindV2", {handle_, keys, missing});
}

Array Table::Insert(const Array& keys, const Array& values) const {
  return Op("LookupTableInsertV2", {handle_, keys, values});
}

}  // namespace partita::client
