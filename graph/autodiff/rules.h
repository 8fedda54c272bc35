// The gradient rule of each op, written in ordinary ops. For complex values a gradient is the
// conjugate of the derivative, as in TensorFlow. To add a rule, register it in the rules_*.cc file
// of its family:
//
//   rules.Add("L2Loss", [](const GradContext& ctx) { return Exprs{ctx.x() * ctx.dy()}; });

#ifndef PARTITA_GRAPH_AUTODIFF_RULES_H_
#define PARTITA_GRAPH_AUTODIFF_RULES_H_

#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

#include "graph/ir/formula.h"

namespace partita::autodiff {

// What a gradient rule gets: a node of the forward graph, its inputs `x` and outputs `y`, and the
// gradients `dy` of its outputs.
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
  // Returns zeros for an output that has no gradient.
  Expr dy(int output = 0) const;
  Exprs dys() const;

  // Adds another op with this node's attributes.
  Expr WithSameAttrs(std::string_view op, std::initializer_list<Expr> inputs) const {
    return formula::OpWith(attrs(), op, inputs);
  }

 private:
  GraphBuilder& builder_;
  int index_;
  // This is a copy, since adding nodes moves the graph's own.
  Node node_;
  Exprs dys_;
};

// A rule returns a gradient for each input, and one that is missing or empty counts as zero.
// Unwanted gradients are pruned later, so a rule may compute them all.
using GradientRule = std::function<Exprs(const GradContext&)>;

// The gradient rules, by the name of the op.
class GradientRegistry {
 public:
  static const GradientRegistry& Global();

  void Add(std::string_view op, GradientRule rule);
  void Add(std::initializer_list<std::string_view> ops, const GradientRule& rule);
  // Registers ops whose gradient is always zero, such as Floor and StopGradient.
  void AddConstant(std::initializer_list<std::string_view> ops) { Add(ops, nullptr); }

  // Returns null if the op has no gradient, and an empty rule if its gradient is always zero.
  const GradientRule* Find(std::string_view op) const;

 private:
  std::map<std::string, GradientRule, std::less<>> rules_;
};

void AddArrayRules(GradientRegistry& rules);
void AddElementwiseRules(GradientRegistry& rules);
void AddMatrixRules(GradientRegistry& rules);
void AddNetworkRules(GradientRegistry& rules);
void AddReductionRules(GradientRegistry& rules);
void AddStateRules(GradientRegistry& rules);

// Sums `gradient` over the axes along which `operand` was broadcast.
Expr SumTo(Expr gradient, Expr operand);

}  // namespace partita::autodiff

#endif  // PARTITA_GRAPH_AUTODIFF_RULES_H_
