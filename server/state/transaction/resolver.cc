#include "server/state/transaction/resolver.h"

#include "absl/strings/str_cat.h"

namespace partita {

Resolver::Resolver(ResourceStore& store, std::string_view realm, std::string default_container)
    : store_(&store),
      realm_prefix_(absl::StrCat(realm, "/")),
      default_container_(std::move(default_container)) {}

std::string Resolver::Container(std::string_view container) const {
  if (has_private_container() && container == kPrivateContainer) return private_container_;
  return absl::StrCat(realm_prefix_, container.empty() ? default_container_ : container);
}

ResourceHandle Resolver::Handle(std::string_view container, std::string_view name) const {
  return {.container = std::string(container.empty() ? default_container_ : container),
          .name = std::string(name),
          .target = store_->FindOrAdd(Container(container), name)};
}

std::shared_ptr<Cell> Resolver::CellOf(const ResourceHandle& handle) const {
  if (handle.target != nullptr) return std::dynamic_pointer_cast<Cell>(handle.target);
  return store_->FindOrAdd(Container(handle.container), handle.name);
}

}  // namespace partita
