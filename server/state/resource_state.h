#ifndef PARTITA_SERVER_STATE_RESOURCE_STATE_H_
#define PARTITA_SERVER_STATE_RESOURCE_STATE_H_

#include <memory>
#include <string_view>

namespace partita {

// What a resource held after some commit. It never changes, so holding one is
// holding a snapshot. Thread-safe.
class ResourceState {
 public:
  virtual ~ResourceState() = default;

  // For messages: "variable", for one.
  virtual std::string_view kind() const = 0;
};

// One call's changes to a resource, which nobody else sees.
class Draft {
 public:
  virtual ~Draft() = default;

  virtual std::string_view kind() const = 0;
  // Makes the state to commit. The caller holds the resource's exclusive lock.
  virtual std::shared_ptr<const ResourceState> Seal() = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_RESOURCE_STATE_H_
