#ifndef PARTITA_SERVER_STATE_TRANSACTION_RESOLVER_H_
#define PARTITA_SERVER_STATE_TRANSACTION_RESOLVER_H_

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "server/state/transaction/resource_store.h"

namespace partita {

// Maps the names that a caller uses to cells. Each caller is confined to a realm, which is a
// top-level namespace of containers such as "native" or "session". No name leads out of it.
class Resolver {
 public:
  // How handles name the private container. TensorFlow allows no such name.
  static constexpr std::string_view kPrivateContainer = "(private)";

  // No realm may start with another realm and a slash.
  Resolver(ResourceStore& store, std::string_view realm, std::string default_container);

  // Gives a caller who shares its realm a container of its own. `full_name` is the store's name for
  // it.
  void SetPrivateContainer(std::string full_name) { private_container_ = std::move(full_name); }
  bool has_private_container() const { return !private_container_.empty(); }

  ResourceStore& store() const { return *store_; }
  const std::string& default_container() const { return default_container_; }
  // What every container of the realm starts with.
  const std::string& realm_prefix() const { return realm_prefix_; }
  // The store's name for a caller's container. Empty means the default.
  std::string Container(std::string_view container) const;

  ResourceHandle Handle(std::string_view container, std::string_view name) const;
  std::shared_ptr<Cell> CellOf(const ResourceHandle& handle) const;

 private:
  ResourceStore* store_;
  std::string realm_prefix_;
  std::string default_container_;
  std::string private_container_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_TRANSACTION_RESOLVER_H_
