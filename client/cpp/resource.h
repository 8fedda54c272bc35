// Resources, and the scopes that watch or intercept their creation in one thread.

#ifndef PARTITA_CLIENT_CPP_RESOURCE_H_
#define PARTITA_CLIENT_CPP_RESOURCE_H_

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "client/cpp/nest.h"

namespace partita::client {

// The base class of variables and tables. For a type of your own, derive from it, and create the
// objects through CreateResource.
class Resource {
 public:
  virtual ~Resource() = default;
};

struct ResourceRequest {
  // "Variable", "Table", or a type of your own.
  std::string type;
  std::string name;
  // A variable's initial value; a table's keys and values.
  Nest arguments;
};

using ResourceMaker = std::function<absl::StatusOr<std::shared_ptr<Resource>>(ResourceRequest)>;
// Intercepts the creation of a resource. It may change the request, call `next` any number of
// times, or return an existing resource.
using ResourceCreator = std::function<absl::StatusOr<std::shared_ptr<Resource>>(
    const ResourceMaker& next, ResourceRequest request)>;

// Passes the request through the creators for its type, innermost first, and then to `make`.
absl::StatusOr<std::shared_ptr<Resource>> CreateResource(ResourceRequest request,
                                                         const ResourceMaker& make);

// Records, and keeps alive, every resource that is made while it lives.
class ResourceTracker {
 public:
  ResourceTracker();
  ResourceTracker(const ResourceTracker&) = delete;
  ResourceTracker& operator=(const ResourceTracker&) = delete;
  ~ResourceTracker();

  const std::vector<std::shared_ptr<Resource>>& resources() const { return resources_; }

 private:
  friend absl::StatusOr<std::shared_ptr<Resource>> CreateResource(ResourceRequest request,
                                                                  const ResourceMaker& make);

  std::vector<std::shared_ptr<Resource>> resources_;
};

// While it is open, `creator` intercepts this thread's requests for resources of these types.
class ResourceCreatorScope {
 public:
  ResourceCreatorScope(std::set<std::string> types, ResourceCreator creator);
  ResourceCreatorScope(const ResourceCreatorScope&) = delete;
  ResourceCreatorScope& operator=(const ResourceCreatorScope&) = delete;
  // Closes it, and logs the error if there is one.
  ~ResourceCreatorScope();

  // Closes the scope. It is an error if a later scope is still open, but this one is closed even
  // then.
  absl::Status Close();

 private:
  friend absl::StatusOr<std::shared_ptr<Resource>> CreateResource(ResourceRequest request,
                                                                  const ResourceMaker& make);

  const std::set<std::string> types_;
  const ResourceCreator creator_;
};

}  // namespace partita::client

#endif  // PARTITA_CLIENT_CPP_RESOURCE_H_
