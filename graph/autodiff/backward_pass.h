// What the Differentiator's files share.

#ifndef PARTITA_GRAPH_AUTODIFF_BACKWARD_PASS_H_
#define PARTITA_GRAPH_AUTODIFF_BACKWARD_PASS_H_

#include <vector>

#include "graph/autodiff/differentiator.h"

namespace partita::autodiff {

class Differentiator::BackwardPass {
 public:
  explicit BackwardPass(const Graph& function);

  GraphBuilder& builder() { return builder_; }
  // By argument.
  Exprs& gradients() { return gradients_; }

  // Has `backward` give the arguments that have a dtype here a gradient, if only zeros.
  absl::StatusOr<ForwardBackward> Finish(const std::vector<DType>& gradient_types,
                                         const std::vector<bool>& may_be_passed);

 private:
  GraphBuilder builder_;
  const int num_own_nodes_;
  const int num_own_args_;
  Exprs gradients_;
};

// Whether the node's outputs count as constants.
bool IsConstant(const Node& node);

// The values that depend on the sources in a way that may have a gradient.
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

// kInvalid for an empty one.
std::vector<DType> GradientTypesOf(const Exprs& gradients);
// The positions of the dtypes that are valid.
std::vector<int> PositionsOf(const std::vector<DType>& gradient_types);
std::vector<Value> ArgumentsWhere(const std::vector<bool>& is_chosen);
// The gradients of the node's outputs, empty where there are none.
Exprs SeedsOf(const GradContext& context);

// Puts `op` in place of the site's node, with the same inputs and more outputs, which it returns.
Exprs ReplaceWithMoreOutputs(const GradContext& context, std::string_view op,
                             std::vector<int> callees, const std::vector<DType>& more_outputs);
// The node gives gradients for the inputs at `positions`. This gives them by input.
Exprs ByInput(const GradContext& context, const std::vector<int>& positions, const Outputs& node,
              int first = 0);

inline constexpr std::string_view kCallOp = "StatefulPartitionedCall";

template <typename T>
void Append(std::vector<T>& to, const std::vector<T>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

}  // namespace partita::autodiff

#endif  // PARTITA_GRAPH_AUTODIFF_BACKWARD_PASS_H_
