#include "graph/autodiff/rules.h"

#include "absl/base/no_destructor.h"
#include "absl/log/absl_check.h"

namespace partita::autodiff {

using namespace formula;  // NOLINT(google-build-using-namespace)

GradContext::GradContext(GraphBuilder& builder, int node, Exprs output_gradients)
    : builder_(builder),
      index_(node),
      node_(builder.graph().nodes[node]),
      dys_(std::move(output_gradients)) {}

Expr GradContext::dy(int output) const {
  return has_dy(output) ? dys_[output] : Zeros(y(output), y(output).dtype());
}

Exprs GradContext::dys() const {
  Exprs all(dys_.size());
  for (int i = 0; i < std::ssize(all); ++i) all[i] = dy(i);
  return all;
}

const GradientRegistry& GradientRegistry::Global() {
  static const absl::NoDestructor<GradientRegistry> kRules([] {
    GradientRegistry rules;
    AddArrayRules(rules);
    AddElementwiseRules(rules);
    AddMatrixRules(rules);
    AddNetworkRules(rules);
    AddReductionRules(rules);
    AddStateRules(rules);
    return rules;
  }());
  return *kRules;
}

void GradientRegistry::Add(std::string_view op, GradientRule rule) {
  ABSL_CHECK(rules_.emplace(op, std::move(rule)).second) << op << " has two gradients";
}

void GradientRegistry::Add(std::initializer_list<std::string_view> ops, const GradientRule& rule) {
  for (const std::string_view op : ops) Add(op, rule);
}

const GradientRule* GradientRegistry::Find(std::string_view op) const {
  const auto found = rules_.find(op);
  return found == rules_.end() ? nullptr : &found->second;
}

Expr SumTo(Expr gradient, Expr operand) {
  const Expr shape = ShapeOf(operand);
  return Reshape(Sum(gradient, Op("BroadcastGradientArgs", {shape, ShapeOf(gradient)})), shape);
}

}  // namespace partita::autodiff
