#ifndef PARTITA_SERVER_STATE_RESOLVER_H_
#define PARTITA_SERVER_STATE_RESOLVER_H_

#include <memory>
#include <string>
#include <string_view>

#include "server/state/resource_store.h"

namespace partita {

// Maps the names that a caller uses to cells. Each caller is confined to a
// realm, such as "native" or "session", and no name leads out of it.
class Resolver {
 public:
  // No realm, with a slash after it, may start with another.
  Resolver(ResourceStore& store, std::string_view realm, std::string default_container);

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
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_RESOLVER_H_
