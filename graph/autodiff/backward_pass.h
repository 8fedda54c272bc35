// Internal helpers that the Differentiator's source files share.

#ifndef PARTITA_GRAPH_AUTODIFF_BACKWARD_PASS_H_
#define PARTITA_GRAPH_AUTODIFF_BACKWARD_PASS_H_

#include <vector>

#include "graph/autodiff/differentiator.h"

namespace partita::autodiff {

// A copy of a function to which gradient nodes are being appended.
class Differentiator::BackwardPass {
 public:
  explicit BackwardPass(const Graph& function);

  GraphBuilder& builder() { return builder_; }
  // The gradient of each argument, which is empty if it has none.
  Exprs& gradients() { return gradients_; }

  // Splits the function. The backward half returns a gradient for each argument that has a valid
  // dtype in `gradient_types`, which is zeros if none was computed.
  absl::StatusOr<ForwardBackward> Finish(const std::vector<DType>& gradient_types,
                                         const std::vector<bool>& may_be_passed);

 private:
  GraphBuilder builder_;
  const int num_own_nodes_;
  const int num_own_args_;
  Exprs gradients_;
};

// Whether the node's gradient is always zero.
bool IsConstant(const Node& node);

// Finds the active values: those that depend on the sources in a way that may have a gradient.
class ActivityAnalysis {
 public:
  ActivityAnalysis(const Graph& graph, std::span<const Value> sources);

  bool operator[](Value value) const {
    return value.is_argument() ? args_[value.index] : outputs_[value.node][value.index];
  }

 private:
  std::vector<bool> args_;
  std::vector<std::vector<bool>> outputs_;
};

// Returns each gradient's dtype, and kInvalid for an empty one.
std::vector<DType> GradientTypesOf(const Exprs& gradients);
// Returns the positions of the valid dtypes.
std::vector<int> PositionsOf(const std::vector<DType>& gradient_types);
std::vector<Value> ArgumentsWhere(const std::vector<bool>& is_chosen);
// Returns the gradients of the node's outputs, which are empty where there are none.
Exprs SeedsOf(const GradContext& context);

// Replaces the context's node by `op`, which has the same inputs and further outputs. Returns those
// further outputs.
Exprs ReplaceWithMoreOutputs(const GradContext& context, std::string_view op,
                             std::vector<int> callees, const std::vector<DType>& more_outputs);
// The outputs of `node`, from `first` on, are the gradients of the inputs at `positions`. This
// returns them indexed by input.
Exprs ByInput(const GradContext& context, const std::vector<int>& positions, const Outputs& node,
              int first = 0);

inline constexpr std::string_view kCallOp = "StatefulPartitionedCall";

template <typename T>
void Append(std::vector<T>& to, const std::vector<T>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

}  // namespace partita::autodiff

#endif  // PARTITA_GRAPH_AUTODIFF_BACKWARD_PASS_H_
