#ifndef PARTITA_SERVER_COMPILER_PASSES_EPILOGUE_MATCHER_H_
#define PARTITA_SERVER_COMPILER_PASSES_EPILOGUE_MATCHER_H_

#include <vector>

#include "kernels/ops/lowered/epilogue.h"
#include "server/compiler/passes/gemm_form.h"
#include "server/compiler/passes/shaped_rewriter.h"

namespace partita {

// Finds the chain of elementwise nodes after a GEMM that can run as its epilogue.
class EpilogueMatcher {
 public:
  EpilogueMatcher(const GemmMatchContext& context, const GemmForm& form);

  // The form's nodes, and then the epilogue's.
  const std::vector<int>& nodes() const { return nodes_; }

  // Adds the epilogue to the inputs and attributes of the op that will stand for all of them.
  void Write(ShapedRewriter& rewriter, std::vector<Value>& inputs, Attrs& attrs) const;

 private:
  bool Take(const Graph& graph, const Node& node);
  // `is_first` tells whether the value so far is the node's first operand.
  bool TakeBound(const Graph& graph, const Node& node, Value other, bool is_first);
  bool TakeArithmetic(const Graph& graph, const Node& node, Value other, bool is_first);
  void Clamp(float low, float high);
  // Returns the last step if it has this op, and otherwise null.
  EpilogueStep* LastStepIf(EpilogueOp op);

  std::vector<int> nodes_;
  int64_t channels_;
  EpilogueForm epilogue_;
  // The operands of the steps. All but residuals are scalars or have an element for each channel.
  std::vector<Value> terms_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_PASSES_EPILOGUE_MATCHER_H_
