// Nodes as clients sent them. Nothing about a node is checked until a call
// reaches it.

#ifndef PARTITA_GRAPH_IMPORT_STORED_GRAPH_H_
#define PARTITA_GRAPH_IMPORT_STORED_GRAPH_H_

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "kernels/framework/attrs.h"
#include "kernels/framework/random_stream.h"

namespace tensorflow {
class NodeDef;
}  // namespace tensorflow

namespace partita {

// One NodeDef, whose attributes are decoded lazily. Thread-safe.
class StoredNode {
 public:
  explicit StoredNode(tensorflow::NodeDef&& proto);
  ~StoredNode();

  const std::string& name() const { return name_; }
  const std::string& op() const { return op_; }
  const std::string& device() const { return device_; }
  const std::vector<std::string>& inputs() const { return inputs_; }
  // The functions that its attributes name.
  const std::vector<std::string>& function_names() const { return function_names_; }

  // The attributes are decoded on first use and then shared, so all plans hold one copy of a
  // constant.
  absl::StatusOr<Attrs> attrs(Allocator& allocator) const;
  // The state of a random op belongs to the stored node, so that all plans continue one sequence.
  std::shared_ptr<RandomStream> random_stream() const;

 private:
  std::string name_;
  std::string op_;
  std::string device_;
  std::vector<std::string> inputs_;
  std::vector<std::string> function_names_;

  mutable std::mutex mutex_;
  // Null once `attrs_` is decoded.
  mutable std::unique_ptr<tensorflow::NodeDef> undecoded_;
  mutable Attrs attrs_;
  mutable std::shared_ptr<RandomStream> random_stream_;
};

// An append-only list of stored nodes, indexed by name: a session's graph or a function's body.
class StoredGraph {
 public:
  using Nodes = std::vector<std::unique_ptr<const StoredNode>>;

  // Adds all of the nodes, or none if a name is empty or taken.
  absl::Status Append(Nodes nodes);

  int size() const { return static_cast<int>(nodes_.size()); }
  const StoredNode& node(int index) const { return *nodes_[index]; }
  std::optional<int> Find(std::string_view name) const;

 private:
  Nodes nodes_;
  absl::flat_hash_map<std::string_view, int> index_;
};

}  // namespace partita

#endif  // PARTITA_GRAPH_IMPORT_STORED_GRAPH_H_
