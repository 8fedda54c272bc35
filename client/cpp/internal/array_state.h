#ifndef PARTITA_CLIENT_CPP_INTERNAL_ARRAY_STATE_H_
#define PARTITA_CLIENT_CPP_INTERNAL_ARRAY_STATE_H_

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/cpp/array.h"
#include "graph/ir/graph.h"

namespace partita::client::internal {

class Remote;
class Trace;

// A variable or table on a daemon.
class RemoteResource {
 public:
  // If `name` is empty, the resource gets a unique name, and is deleted from the daemon when this
  // object is destroyed.
  RemoteResource(const std::shared_ptr<Remote>& remote, const std::string& name, TensorSpec value);
  RemoteResource(const RemoteResource&) = delete;
  RemoteResource& operator=(const RemoteResource&) = delete;
  ~RemoteResource();

  // Null once the client is gone.
  std::shared_ptr<Remote> remote() const { return remote_.lock(); }
  const std::string& name() const { return name_; }
  bool is_named() const { return is_named_; }
  // The dtype and shape of a variable's value.
  const TensorSpec& value() const { return value_; }

 private:
  std::weak_ptr<Remote> remote_;
  bool is_named_;
  std::string name_;
  TensorSpec value_;
};

// The contents of an Array.
struct ArrayState {
  absl::Status status;
  TensorSpec spec;

  // Set for a concrete tensor.
  Tensor value;
  // Whether a trace embeds it as a constant, rather than capturing it as an input.
  bool is_literal = false;
  // Set for a number that may take another dtype.
  std::optional<double> number;
  // Set for a handle.
  std::shared_ptr<const RemoteResource> resource;

  // Set for a symbol: its trace, and its value in that trace's graph.
  std::shared_ptr<Trace> trace;
  Value symbol;
};

Array HandleTo(std::shared_ptr<const RemoteResource> resource);
// Converts a plain number, which has no dtype of its own. Any other array is returned unchanged.
Array WithDType(const Array& array, DType dtype);
std::vector<TensorSpec> SpecsOf(std::span<const Array> arrays);
absl::Status FirstError(std::span<const Array> arrays);

}  // namespace partita::client::internal

#endif  // PARTITA_CLIENT_CPP_INTERNAL_ARRAY_STATE_H_
