// Links one top-level graph or one function body.

#ifndef PARTITA_GRAPH_LINK_BODY_LINKER_H_
#define PARTITA_GRAPH_LINK_BODY_LINKER_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graph/link/instantiator.h"

namespace partita {

// Follows inputs back from the nodes that a subclass asks for, and builds a Graph of all that it
// reaches. Subclasses resolve the names of tensors, which differ between graphs and functions.
// Until Finish, Value::node is an index into the stored graph.
class BodyLinker {
 public:
  virtual ~BodyLinker() = default;

 protected:
  // `attrs` are the function's own, which its nodes' placeholders refer to.
  BodyLinker(const StoredGraph& stored, std::string function, Attrs attrs,
             Instantiator& instantiator)
      : stored_(stored),
        function_(std::move(function)),
        attrs_(std::move(attrs)),
        instantiator_(instantiator) {}

  // These two resolve the name of an input. For a node's output they call ReachOutput or
  // ReachOutputs.
  virtual absl::StatusOr<Value> FindValue(std::string_view name) = 0;
  virtual absl::StatusOr<std::vector<Value>> FindValues(std::string_view name);
  // A control input is dropped if it names an argument, or a node that is fed or has already run.
  virtual bool IsArgument(std::string_view /*name*/) const { return false; }
  virtual bool IsSupplied(int /*node*/) const { return false; }

  const StoredGraph& stored() const { return stored_; }
  bool has_failed() const { return instantiator_.has_failed(); }
  // Returns the op, or the signature of the function, that the node names. Null if there is
  // neither.
  const OpDef* FindOp(int node) const;
  // Returns a node's outputs without adding the node to the graph.
  absl::StatusOr<std::vector<Port>> PeekOutputs(int node);
  absl::Status WithStoredNodeContext(const absl::Status& status, int node) const;

  // Adds the node to the graph, and returns tensor `index` of the named output. With an empty name,
  // `index` counts through all outputs.
  absl::StatusOr<Value> ReachOutput(int node, std::string_view output, int index);
  std::vector<Value> ReachOutputs(int node, std::string_view output);
  // Adds the node to the graph, and makes it run even if its outputs are unused.
  void Require(int node);

  absl::StatusOr<Graph> Finish(std::vector<DType> arg_types, std::vector<Value> results);

 private:
  struct Reached {
    // The node has no operation if its op is missing or its attributes are invalid.
    Node node;
    // A node that calls a function by its name has that function's output names, and not those of
    // the StatefulPartitionedCall that it becomes.
    std::vector<Port> outputs;
  };

  Reached& Reach(int node);
  absl::StatusOr<Attrs> AttrsOf(int node);
  absl::Status Resolve(int node, Reached& reached);
  absl::Status ConnectInputs(int node);
  Graph Collect(std::vector<DType> arg_types, std::vector<Value> results);

  const StoredGraph& stored_;
  const std::string function_;
  const Attrs attrs_;
  Instantiator& instantiator_;
  // Sorted by stored index, which breaks ties in the program order.
  std::map<int, Reached> reached_;
  std::vector<int> unconnected_;
};

}  // namespace partita

#endif  // PARTITA_GRAPH_LINK_BODY_LINKER_H_
