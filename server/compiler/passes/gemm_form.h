#ifndef PARTITA_SERVER_COMPILER_PASSES_GEMM_FORM_H_
#define PARTITA_SERVER_COMPILER_PASSES_GEMM_FORM_H_

#include <optional>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "graph/ir/graph.h"
#include "kernels/ops/lowered/contraction.h"

namespace partita {

// For each node, the only node that uses it, if it has one use in all. Otherwise -1.
std::vector<int> FindSoleUsers(const Graph& graph);

struct GemmMatchContext {
  const Graph& graph;
  const std::vector<int>& sole_users;
  // The nodes whose work an earlier product has taken over.
  const std::vector<bool>& is_taken;
  // Whether a value will be prepared once for many runs.
  absl::FunctionRef<bool(Value)> is_invariant;
  bool allows_winograd;
};

// How a float32 product or convolution is to be computed.
struct GemmForm {
  // Zeros to put around a's pixels first.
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
    // For an input's gradient, which slides the filter turned round, from outputs to inputs.
    bool reverses_filter = false;
  };

  // Nothing if the node is no product, or is better left to its own kernel.
  static std::optional<GemmForm> Of(const GemmMatchContext& context, int node);

  // The length of the rows along which a scale or shift may vary.
  int64_t channels() const;

  std::variant<Direct, Depthwise, Winograd> method;
  Value a;
  Value b;
  // The product, and a transpose or a sum of its result if that is done with it.
  std::vector<int> nodes;
};

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_PASSES_GEMM_FORM_H_
