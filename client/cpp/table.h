#ifndef PARTITA_CLIENT_CPP_TABLE_H_
#define PARTITA_CLIENT_CPP_TABLE_H_

#include <memory>
#include <string>

#include "client/cpp/resource.h"

namespace partita::client {

// A hash table on a daemon.
class Table final : public Resource {
 public:
  // The keys and values must be concrete tensors, since the table is filled at once, even during
  // tracing. A named table outlives the process. If it exists already, it gains these entries.
  static absl::StatusOr<std::shared_ptr<Table>> Create(const Array& keys, const Array& values,
                                                       const std::string& name = "");

  explicit Table(Array handle) : handle_(std::move(handle)) {}

  const Array& handle() const { return handle_; }

  Array Find(const Array& keys, const Array& missing) const;
  // Only the result's status means anything.
  Array Insert(const Array& keys, const Array& values) const;

 private:
  Array handle_;
};

}  // namespace partita::client

#endif  // PARTITA_CLIENT_CPP_TABLE_H_
