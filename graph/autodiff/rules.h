// The gradient of each op, written as ordinary ops. For complex values a gradient
// is the conjugate of the derivative, as in TensorFlow.

#ifndef PARTITA_GRAPH_AUTODIFF_RULES_H_
#define PARTITA_GRAPH_AUTODIFF_RULES_H_

#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

#include "graph/ir/formula.h"

namespace partita::autodiff {

// A node of the forward graph, and the gradients of its outputs.
class GradContext {
 public:
  GradContext(GraphBuilder& builder, int node, Exprs output_gradients);

  GraphBuilder& builder() const { return builder_; }
  int index() const { return index_; }
  const Node& node() const { return node_; }
  const Attrs& attrs() const { return node_.attrs(); }
  int num_inputs() const { return static_cast<int>(node_.inputs.size()); }

  Exprs inputs() const { return builder_.At(node_.inputs); }
  Expr x(int input = 0) const { return builder_.At(node_.inputs[input]); }
  Expr y(int output = 0) const { return builder_.At(Value{.node = index_, .index = output}); }
  bool has_dy(int output) const { return static_cast<bool>(dys_[output]); }
  // Zeros, for an output that has no gradient.
  Expr dy(int output = 0) const;
  Exprs dys() const;

  // An op with this node's attributes.
  Expr WithSameAttrs(std::string_view op, std::initializer_list<Expr> inputs) const {
    return formula::OpWith(attrs(), op, inputs);
  }

 private:
  GraphBuilder& builder_;
  int index_;
  // A copy, since the graph grows.
  Node node_;
  Exprs dys_;
};

// Gives a gradient for each input; those left out or empty are zero. What is not
// wanted is pruned, so a rule need not ask.
using Rule = std::function<Exprs(const GradContext&)>;

class Rules {
 public:
  static const Rules& Global();

  void Add(std::string_view op, Rule rule);
  void Add(std::initializer_list<std::string_view> ops, const Rule& rule);
  // For ops whose outputs count as constants.
  void AddConstant(std::initializer_list<std::string_view> ops) { Add(ops, nullptr); }

  // Null if the op has no gradient, and empty if it is constant.
  const Rule* Find(std::string_view op) const;

 private:
  std::map<std::string, Rule, std::less<>> rules_;
};

void AddArrayRules(Rules& rules);
void AddElementwiseRules(Rules& rules);
void AddMatrixRules(Rules& rules);
void AddNetworkRules(Rules& rules);
void AddReductionRules(Rules& rules);
void AddStateRules(Rules& rules);

// Undoes the broadcasting of `operand`.
Expr SumTo(Expr gradient, Expr operand);

}  // namespace partita::autodiff

#endif  // PARTITA_GRAPH_AUTODIFF_RULES_H_
