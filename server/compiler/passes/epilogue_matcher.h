#ifndef PARTITA_SERVER_COMPILER_PASSES_EPILOGUE_MATCHER_H_
#define PARTITA_SERVER_COMPILER_PASSES_EPILOGUE_MATCHER_H_

#include <vector>

#include "kernels/ops/lowered/epilogue.h"
#include "server/compiler/passes/editor.h"
#include "server/compiler/passes/gemm_form.h"

namespace partita {

// The elementwise nodes after a product that it can do as it stores its sums.
class EpilogueMatcher {
 public:
  EpilogueMatcher(const GemmMatchContext& context, const GemmForm& form);

  // The form's nodes, and then the tail's.
  const std::vector<int>& nodes() const { return nodes_; }

  // Adds the epilogue to the inputs and attributes of the op that will stand for all of them.
  void Write(Editor& editor, std::vector<Value>& inputs, Attrs& attrs) const;

 private:
  bool Take(const Graph& graph, const Node& node);
  // `is_first` tells whether the product's value is the node's first operand.
  bool TakeBound(const Graph& graph, const Node& node, Value other, bool is_first);
  bool TakeArithmetic(const Graph& graph, const Node& node, Value other, bool is_first);
  void Clamp(float low, float high);
  // Null unless there is a last step, and it has this op.
  EpilogueStep* LastStepIf(EpilogueOp op);

  std::vector<int> nodes_;
  int64_t channels_;
  EpilogueForm epilogue_;
  // The operands of its steps. All but residuals are scalars or have an element for each channel.
  std::vector<Value> terms_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_PASSES_EPILOGUE_MATCHER_H_
