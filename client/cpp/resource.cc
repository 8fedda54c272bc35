#include "client/cpp/resource.h"

#include <algorithm>

#include "absl/log/absl_log.h"
#include "absl/strings/str_join.h"
#include "tensor/errors.h"

namespace partita::client {
namespace {

// Returns this thread's open scopes of one type, the outermost first.
template <typename Scope>
std::vector<Scope*>& Open() {
  thread_local std::vector<Scope*> scopes;
  return scopes;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Resource>> CreateResource(ResourceRequest request,
                                                         const ResourceMaker& make) {
  ResourceMaker chain = [&](ResourceRequest last) -> absl::StatusOr<std::shared_ptr<Resource>> {
    ASSIGN_OR_RETURN(std::shared_ptr<Resource> resource, make(std::move(last)));
    for (ResourceTracker* tracker : Open<ResourceTracker>())
      tracker->resources_.push_back(resource);
    return resource;
  };
  for (const ResourceCreatorScope* scope : Open<ResourceCreatorScope>()) {
    if (!scope->types_.contains(request.type)) continue;
    chain = [next = std::move(chain), creator = scope->creator_](ResourceRequest given) {
      return creator(next, std::move(given));
    };
  }
  return chain(std::move(request));
}

ResourceTracker::ResourceTracker() { Open<ResourceTracker>().push_back(this); }

ResourceTracker::~ResourceTracker() { std::erase(Open<ResourceTracker>(), this); }

ResourceCreatorScope::ResourceCreatorScope(std::set<std::string> types, ResourceCreator creator)
    : types_(std::move(types)), creator_(std::move(creator)) {
  Open<ResourceCreatorScope>().push_back(this);
}

ResourceCreatorScope::~ResourceCreatorScope() {
  if (const absl::Status status = Close(); !status.ok()) ABSL_LOG(ERROR) << status.message();
}

absl::Status ResourceCreatorScope::Close() {
  std::vector<ResourceCreatorScope*>& open = Open<ResourceCreatorScope>();
  const ResourceCreatorScope* innermost = open.empty() ? nullptr : open.back();
  if (std::erase(open, this) == 0 || innermost == this) return absl::OkStatus();
  return FailedPrecondition("the creator scope for ", absl::StrJoin(types_, ", "),
                            " was closed out of order: the later one for ",
                            absl::StrJoin(innermost->types_, ", "), " is still open");
}

}  // namespace partita::client
