#ifndef PARTITA_SERVER_COMPILER_PRODUCT_TAIL_H_
#define PARTITA_SERVER_COMPILER_PRODUCT_TAIL_H_

#include <optional>
#include <vector>

#include "kernels/ops/epilogue.h"
#include "server/compiler/editor.h"
#include "server/compiler/product_form.h"

namespace partita {

// The elementwise nodes after a product that it can do as it stores its sums.
class ProductTail {
 public:
  ProductTail(const ProductSurroundings& around, const ProductForm& form);

  // The form's nodes, and then the tail's.
  const std::vector<int>& nodes() const { return nodes_; }

  // Adds the epilogue to the inputs and attributes of the op that will stand for all of them.
  void Write(Editor& editor, std::vector<Value>& inputs, Attrs& attrs) const;

 private:
  // A scalar, or a vector with an element for each channel.
  struct Term {
    OpRole role;
    Value value;
  };

  bool Take(const Graph& graph, const Node& node);
  bool TakeArithmetic(const Graph& graph, const Node& node, Value other);
  bool Clamp(float low, float high);

  std::vector<int> nodes_;
  int64_t channels_;
  bool allows_residual_;
  std::vector<Term> terms_;
  std::optional<Value> residual_;
  Epilogue bounds_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_PRODUCT_TAIL_H_
