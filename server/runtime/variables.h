#ifndef PARTITA_SERVER_RUNTIME_VARIABLES_H_
#define PARTITA_SERVER_RUNTIME_VARIABLES_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/runtime/callable.h"

namespace partita {

// Creates, reads, assigns and deletes a container's variables without running a function, as the
// native API does. Each method is one transaction.
class Variables {
 public:
  struct Description {
    static Description Of(const ResourceStore::Listing& listing);

    std::string name;
    // A container may also hold tables and damaged resources, which have no dtype or shape.
    std::string_view kind;
    DType dtype = DType::kInvalid;
    Shape shape;
  };
  // Makes the new value, given the dtype that the variable has.
  using ValueSource = absl::FunctionRef<absl::StatusOr<Tensor>(DType)>;

  Variables(Runtime& runtime, Resolver resolver, const CallContext& context)
      : runtime_(runtime), resolver_(std::move(resolver)), context_(context) {}

  // Returns whether the variable was created. With `if_absent`, an existing one of the same dtype
  // is left alone.
  absl::StatusOr<bool> Create(std::string_view name, const Tensor& value, bool if_absent) const;
  absl::StatusOr<Tensor> Read(std::string_view name) const;
  absl::Status Assign(std::string_view name, ValueSource source, bool may_reshape) const;
  absl::Status Delete(std::string_view name) const;
  // Lists all the resources, or only the named one if `name` is not empty.
  absl::StatusOr<std::vector<Description>> List(std::string_view name) const;
  // Returns the committed state of a resource of any kind, or null. It waits for no lock, and never
  // reads a replica's cached copy.
  absl::StatusOr<std::shared_ptr<const ResourceState>> Find(std::string_view name) const;

 private:
  using Body = absl::FunctionRef<absl::Status(Transaction&, const ResourceHandle&)>;

  absl::Status Transact(std::string_view name, bool writes, Body body) const;

  Runtime& runtime_;
  Resolver resolver_;
  CallContext context_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RUNTIME_VARIABLES_H_
