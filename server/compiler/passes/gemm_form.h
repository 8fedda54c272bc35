#ifndef PARTITA_SERVER_COMPILER_PASSES_GEMM_FORM_H_
#define PARTITA_SERVER_COMPILER_PASSES_GEMM_FORM_H_

#include <optional>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "graph/ir/graph.h"
#include "kernels/ops/lowered/contraction.h"

namespace partita {

// For each node that is used exactly once, the node that uses it. The others get -1.
std::vector<int> FindSoleUsers(const Graph& graph);

// What matching a GEMM and its epilogue needs to know of the graph and of the plan.
struct GemmMatchContext {
  const Graph& graph;
  const std::vector<int>& sole_users;
  // The nodes whose work an earlier GEMM has absorbed.
  const std::vector<bool>& is_taken;
  // Whether a value is the same from call to call, so that it can be prepacked once.
  absl::FunctionRef<bool(Value)> is_invariant;
  bool allows_winograd;
};

// How the `products` pass lowers one float32 MatMul, Einsum or convolution.
struct GemmForm {
  // The zeros that a Pad node must first put around the images in a.
  struct Border {
    Shape images;
    Dims before;
    Dims after;
  };
  struct Direct {
    Contraction contraction;
    std::optional<Border> border;
  };
  struct Depthwise {
    ConvGeometry conv;
    // How much of its padding a Pad op gave: above, below, on the left and on the right.
    std::vector<int64_t> zeros;
  };
  struct Winograd {
    ConvGeometry conv;
    int64_t tile = 0;
    // For an input's gradient, which uses the filter flipped, with its two channel axes swapped.
    bool reverses_filter = false;
  };

  // Returns nullopt if the node is not such an op, or is better left to its own kernel.
  static std::optional<GemmForm> Of(const GemmMatchContext& context, int node);

  // The number of elements in a per-channel operand of the epilogue.
  int64_t channels() const;

  std::variant<Direct, Depthwise, Winograd> method;
  Value a;
  Value b;
  // The op's node, and then a Transpose or a Sum of its result if the GEMM absorbs one.
  std::vector<int> nodes;
};

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_PASSES_GEMM_FORM_H_
