#include "server/runtime/variables.h"

#include "kernels/resources/variable.h"
#include "kernels/resources/variable_state.h"

namespace partita {
namespace {

absl::StatusOr<Tensor> DescribeExisting(Transaction& transaction, const ResourceHandle& handle) {
  ASSIGN_OR_RETURN(const bool exists, transaction.Exists(handle));
  if (!exists)
    return NotFound("there is no variable '", handle.name, "' in container '", handle.container,
                    "'");
  return DescribeVariable(transaction, handle);
}

}  // namespace

absl::Status Variables::Transact(std::string_view name, bool writes, Body body) const {
  if (name.empty()) return InvalidArgument("the variable has no name");
  const ResourceHandle handle = resolver_.Handle("", name);
  TransactionOptions options = TransactionFor(runtime_, resolver_, context_, writes);
  options.claims.push_back({.cell = resolver_.CellOf(handle), .writes = writes});
  return Transaction::Run(std::move(options),
                          [&](Transaction& transaction) { return body(transaction, handle); });
}

absl::StatusOr<bool> Variables::Create(std::string_view name, const Tensor& value,
                                       bool if_absent) const {
  bool existed = false;
  RETURN_IF_ERROR(Transact(
      name, true, [&](Transaction& transaction, const ResourceHandle& handle) -> absl::Status {
        ASSIGN_OR_RETURN(existed, transaction.Exists(handle));
        if (!existed) return AssignVariable(transaction, handle, value);
        ASSIGN_OR_RETURN(const Tensor current, DescribeVariable(transaction, handle));
        if (if_absent && current.dtype() == value.dtype()) return absl::OkStatus();
        return AlreadyExists("container '", handle.container, "' has a variable '", name, "' of ",
                             current.dtype(), current.shape());
      }));
  return !existed;
}

absl::StatusOr<Tensor> Variables::Read(std::string_view name) const {
  Tensor value;
  RETURN_IF_ERROR(Transact(
      name, false, [&](Transaction& transaction, const ResourceHandle& handle) -> absl::Status {
        RETURN_IF_ERROR(DescribeExisting(transaction, handle).status());
        ASSIGN_OR_RETURN(value, ReadVariable(transaction, handle));
        return absl::OkStatus();
      }));
  return value;
}

absl::Status Variables::Assign(std::string_view name, ValueSource source, bool may_reshape) const {
  return Transact(name, true,
                  [&](Transaction& transaction, const ResourceHandle& handle) -> absl::Status {
                    ASSIGN_OR_RETURN(const Tensor current, DescribeExisting(transaction, handle));
                    ASSIGN_OR_RETURN(Tensor value, source(current.dtype()));
                    if (!may_reshape && value.shape() != current.shape()) {
                      return InvalidArgument("variable '", name, "' has shape ", current.shape(),
                                             ", but the value has shape ", value.shape(),
                                             "; ask to reshape it if that is meant");
                    }
                    return AssignVariable(transaction, handle, std::move(value));
                  });
}

absl::Status Variables::Delete(std::string_view name) const {
  return Transact(name, true, [](Transaction& transaction, const ResourceHandle& handle) {
    return transaction.Destroy(handle);
  });
}

Variables::Description Variables::Description::Of(const ResourceStore::Listing& listing) {
  Description description{.name = listing.cell->name(), .kind = listing.state->kind().name};
  if (const auto* variable = listing.state->As<VariableState>()) {
    description.dtype = variable->dtype();
    description.shape = variable->shape();
  }
  return description;
}

absl::StatusOr<std::shared_ptr<const ResourceState>> Variables::Find(std::string_view name) const {
  ASSIGN_OR_RETURN(const auto listings, ListResources(runtime_, resolver_, context_, name));
  return listings.empty() ? nullptr : listings.front().state;
}

absl::StatusOr<std::vector<Variables::Description>> Variables::List(std::string_view name) const {
  ASSIGN_OR_RETURN(const auto listings, ListResources(runtime_, resolver_, context_, name));
  std::vector<Description> descriptions;
  std::ranges::transform(listings, std::back_inserter(descriptions), Description::Of);
  return descriptions;
}

}  // namespace partita
