// Reverse-mode differentiation of the IR.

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

// A module that may grow, and whose functions may be linked only when asked for.
class FunctionProvider {
 public:
  virtual ~FunctionProvider() = default;

  // The pointer stays good.
  virtual absl::StatusOr<const Graph*> Get(int function) = 0;
  virtual int Add(Graph function) = 0;
  // The function's own gradient function, if it has one. That takes the arguments
  // and a gradient for each result, and gives a gradient for each argument.
  virtual absl::StatusOr<std::optional<int>> FindGradient(int function) = 0;
};

// The dtypes that a gradient tensor can have.
inline constexpr DTypeSet kInexactTypes = kFloatTypes | kComplexTypes;

// Floats and complex numbers, and lists and variables, which may hold them.
bool IsDifferentiable(DType dtype);

class Differentiator {
 public:
  struct Request {
    friend auto operator<=>(const Request&, const Request&) = default;

    int function = 0;
    // For each argument, whether its gradient is wanted.
    std::vector<bool> wanted;
    // For each result, the dtype of its gradient, or kInvalid if it has none.
    std::vector<DType> seeds;
  };

  explicit Differentiator(FunctionProvider& functions) : functions_(functions) {}

  // Appends the nodes that give the gradient for each source, from those of the
  // targets. One is empty if no target depends on its source. Calls among the
  // builder's nodes may gain outputs. Errors go to the builder.
  Exprs Backpropagate(GraphBuilder& builder, std::span<const Expr> targets,
                      std::span<const Expr> seeds, std::span<const Expr> sources);

 private:
  // A function with its gradients appended, which more nodes may follow.
  class BackwardPass;
  // A function's halves, in the module.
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

  // Each gives the gradients of the node's inputs. `wanted` is by input too.
  absl::StatusOr<Exprs> GradientOfNode(const GradContext& context, const std::vector<bool>& wanted);
  absl::StatusOr<Exprs> GradientOfCall(const GradContext& context, const std::vector<bool>& wanted);
  absl::StatusOr<Exprs> CallCustomGradient(const GradContext& context, int gradient);
  absl::StatusOr<Exprs> GradientOfBranches(const GradContext& context,
                                           const std::vector<bool>& wanted);
  absl::StatusOr<Exprs> GradientOfLoop(const GradContext& context, const std::vector<bool>& wanted);

  FunctionProvider& functions_;
  std::map<Request, Derivative> derivatives_;
  // The functions that are being swept.
  std::set<int> open_;
  int64_t nodes_visited_ = 0;
};

}  // namespace partita::autodiff

#endif  // PARTITA_GRAPH_AUTODIFF_DIFFERENTIATOR_H_
