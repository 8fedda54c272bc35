// Part of linking: one graph or function body.

#ifndef PARTITA_GRAPH_LINK_BODY_LINKER_H_
#define PARTITA_GRAPH_LINK_BODY_LINKER_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graph/link/instantiator.h"

namespace partita {

// Follows inputs back from the nodes that are reached, and builds a Graph of
// them. Subclasses know how tensors are named. Until Finish, a Value's node is
// an index into the stored graph.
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

  // The tensors that an input names. They call ReachOutput for nodes' outputs.
  virtual absl::StatusOr<Value> FindValue(std::string_view name) = 0;
  virtual absl::StatusOr<std::vector<Value>> FindValues(std::string_view name);
  // Control inputs that need no waiting for.
  virtual bool IsArgument(std::string_view /*name*/) const { return false; }
  virtual bool IsSupplied(int /*node*/) const { return false; }

  const StoredGraph& stored() const { return stored_; }
  bool has_failed() const { return instantiator_.has_failed(); }
  // The op or the function's signature that the node names, if there is one.
  const OpDef* FindOp(int node) const;
  // A node's outputs, without reaching it.
  absl::StatusOr<std::vector<Port>> PeekOutputs(int node);
  absl::Status WithStoredNodeContext(const absl::Status& status, int node) const;

  // Tensor `index` of the named output, or of all outputs if the name is empty.
  absl::StatusOr<Value> ReachOutput(int node, std::string_view output, int index);
  std::vector<Value> ReachOutputs(int node, std::string_view output);
  // Makes the node run, whatever becomes of its outputs.
  void Require(int node);

  absl::StatusOr<Graph> Finish(std::vector<DType> arg_types, std::vector<Value> results);

 private:
  struct Reached {
    // It has no operation if its op is missing or its attributes are at fault.
    Node node;
    // A call by name has the function's output names, not its operation's.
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
  // In the stored order, which breaks ties in the program order.
  std::map<int, Reached> reached_;
  std::vector<int> unconnected_;
};

}  // namespace partita

#endif  // PARTITA_GRAPH_LINK_BODY_LINKER_H_
