// Reverse-mode automatic differentiation of the IR, by transforming graphs. There is no tape at run
// time: the gradient is ordinary nodes, so it can be compiled and differentiated again.

#ifndef PARTITA_GRAPH_AUTODIFF_DIFFERENTIATOR_H_
#define PARTITA_GRAPH_AUTODIFF_DIFFERENTIATOR_H_

#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "graph/autodiff/rules.h"
#include "graph/autodiff/split.h"

namespace partita::autodiff {

// Gives the differentiator the functions that nodes call, and takes the functions that it
// generates. The linker and the C++ client each implement it.
class FunctionProvider {
 public:
  virtual ~FunctionProvider() = default;

  // Returns a function, which may be linked on demand. The pointer stays valid.
  virtual absl::StatusOr<const Graph*> Get(int function) = 0;
  virtual int Add(Graph function) = 0;
  // Returns the function's custom gradient function, if it has one. That takes the arguments and a
  // gradient for each result, and returns a gradient for each argument.
  virtual absl::StatusOr<std::optional<int>> FindGradient(int function) = 0;
};

// The dtypes that a gradient tensor can have.
inline constexpr DTypeSet kInexactTypes = kFloatTypes | kComplexTypes;

// True for floats and complex numbers, and for lists and variables, which may hold them.
bool IsDifferentiable(DType dtype);

// Appends gradient nodes to a graph. An ordinary op uses its rule from rules.h. A call, a branch or
// a loop is replaced by a forward function that also returns the intermediates which its backward
// function needs. A seed is the gradient of a result, from which backpropagation starts.
class Differentiator {
 public:
  // Says which derivative of a function is wanted.
  struct Request {
    friend auto operator<=>(const Request&, const Request&) = default;

    int function = 0;
    // For each argument, whether its gradient is wanted.
    std::vector<bool> wanted;
    // For each result, the dtype of its gradient, or kInvalid if it has none.
    std::vector<DType> seeds;
  };

  explicit Differentiator(FunctionProvider& functions) : functions_(functions) {}

  // Appends the nodes that compute the gradient for each source, given a seed for each target. A
  // gradient is empty if no target depends on its source. Calls among the builder's nodes may gain
  // outputs. Errors go to the builder.
  Exprs Backpropagate(GraphBuilder& builder, std::span<const Expr> targets,
                      std::span<const Expr> seeds, std::span<const Expr> sources);

 private:
  // A copy of a function with its gradient nodes appended. See backward_pass.h.
  class BackwardPass;
  // A ForwardBackward whose two functions have been added to the module.
  struct Derivative {
    int forward = 0;
    int backward = 0;
    std::vector<int> passed;
    std::vector<DType> saved_types;
    // The arguments whose gradients `backward` gives, and their dtypes.
    std::vector<int> sources;
    std::vector<DType> gradient_types;
  };

  absl::StatusOr<std::unique_ptr<BackwardPass>> RunBackwardPass(const Request& request);
  absl::StatusOr<const Derivative*> Derive(const Request& request);

  // Each of these returns the gradients of the node's inputs. `wanted` has one flag for each input.
  absl::StatusOr<Exprs> GradientOfNode(const GradContext& context, const std::vector<bool>& wanted);
  absl::StatusOr<Exprs> GradientOfCall(const GradContext& context, const std::vector<bool>& wanted);
  absl::StatusOr<Exprs> CallCustomGradient(const GradContext& context, int gradient);
  absl::StatusOr<Exprs> GradientOfBranches(const GradContext& context,
                                           const std::vector<bool>& wanted);
  absl::StatusOr<Exprs> GradientOfLoop(const GradContext& context, const std::vector<bool>& wanted);

  FunctionProvider& functions_;
  std::map<Request, Derivative> derivatives_;
  // The functions that are being differentiated, for detecting recursion.
  std::set<int> open_;
  int64_t nodes_visited_ = 0;
};

}  // namespace partita::autodiff

#endif  // PARTITA_GRAPH_AUTODIFF_DIFFERENTIATOR_H_
