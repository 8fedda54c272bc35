// Store-to-load forwarding for variables. A read of a variable whose value is known is replaced by
// that value, and assignments are deferred until a node needs the real variable.

#include <algorithm>
#include <map>

#include "kernels/framework/attr_value.h"
#include "kernels/framework/op_role.h"
#include "server/compiler/analysis/graph_queries.h"
#include "server/compiler/passes/passes.h"
#include "server/compiler/passes/shaped_rewriter.h"

namespace partita {
namespace {

class VariableForwarder {
 public:
  VariableForwarder(const Graph& source, const KnownVariables& variables, bool is_entry)
      : source_(source), variables_(variables), is_entry_(is_entry), rewriter_(source) {}

  Graph Run() {
    for (int index = 0; index < std::ssize(source_.nodes); ++index) Visit(index);
    FlushAll();
    return rewriter_.Finish();
  }

 private:
  struct KnownValue {
    Value handle;
    Value value;
    // The source node that assigned the value, while that assignment is still deferred.
    std::optional<int> assignment;
  };
  // A variable that is known not to alias is in `distinct_`, under Value::Argument(its number). Any
  // other is in `others_` under its handle, and may alias any variable.
  using Table = std::map<Value, KnownValue>;

  std::pair<Table*, Value> Locate(Value handle) {
    const int number = is_entry_ && variables_.are_distinct()
                           ? variables_.Of(rewriter_.graph(), handle)
                           : KnownVariables::kUnknown;
    if (number == KnownVariables::kUnknown) return {&others_, handle};
    return {&distinct_, Value::Argument(number)};
  }

  KnownValue* Find(Value handle) {
    const auto [table, key] = Locate(handle);
    const auto found = table->find(key);
    return found == table->end() ? nullptr : &found->second;
  }

  void Record(const KnownValue& known) {
    const auto [table, key] = Locate(known.handle);
    (*table)[key] = known;
  }

  void Flush(KnownValue& known) {
    if (!known.assignment) return;
    rewriter_.SetOriginFrom(*known.assignment);
    rewriter_.Add(rewriter_.MakeNode("AssignVariableOp", {known.handle, known.value}));
    known.assignment.reset();
  }

  // Emits the table's deferred assignments, and forgets its values.
  void Flush(Table& table) {
    for (auto& [key, known] : table) Flush(known);
    table.clear();
  }

  void FlushAll() {
    Flush(distinct_);
    Flush(others_);
  }

  // Flushes every variable that the handle may alias, except for the handle's own entry.
  void FlushAliases(Value handle) {
    const auto [table, key] = Locate(handle);
    if (table == &distinct_) return Flush(others_);
    Table::node_type own = others_.extract(key);
    FlushAll();
    if (own) others_.insert(std::move(own));
  }

  // Brings the variable up to date for a node that accesses it directly.
  void Prepare(Value handle, bool writes) {
    if (writes || has_deferred_) FlushAliases(handle);
    if (KnownValue* known = Find(handle)) Flush(*known);
    const auto [table, key] = Locate(handle);
    if (writes) table->erase(key);
  }

  bool AreAlike(Value a, Value b) const {
    const Graph& graph = rewriter_.graph();
    const Shape* a_shape = KnownShape(graph, a);
    const Shape* b_shape = KnownShape(graph, b);
    return graph.TypeOf(a) == graph.TypeOf(b) && a_shape != nullptr && b_shape != nullptr &&
           *a_shape == *b_shape;
  }

  // Defers an update that cannot fail, so that the arithmetic before and after it can fuse. Returns
  // false if the node is not such an update.
  bool TryDefer(int index, const Node& node) {
    const bool is_assignment =
        node.Is(kReplacesResource) && node.inputs.size() == 2 && node.num_outputs() == 0;
    const bool adds = node.Is(OpRole::kAddToVariable);
    if (!is_assignment && !adds && !node.Is(OpRole::kSubtractFromVariable)) return false;
    const Value handle = node.inputs[0];
    Value value = node.inputs[1];
    const KnownValue* known = Find(handle);
    if (known == nullptr || !AreAlike(known->value, value)) return false;
    if (!is_assignment) {
      if (!kFloatTypes.contains(rewriter_.graph().TypeOf(value)) &&
          !kIndexTypes.contains(rewriter_.graph().TypeOf(value)))
        return false;
      rewriter_.SetOriginFrom(index);
      value = rewriter_.Op(adds ? "AddV2" : "Sub", {known->value, value});
    }
    FlushAliases(handle);
    Record({.handle = handle, .value = value, .assignment = index});
    has_deferred_ = true;
    return true;
  }

  void Visit(int index) {
    Node node = rewriter_.Mapped(index);
    const bool is_read = node.Is(kReadsWholeVariable);
    if (is_read) {
      const KnownValue* known = Find(node.inputs[0]);
      // Later nodes may count on the shape of the read.
      const bool loses_shape = known != nullptr && CannotFail(source_, node) &&
                               KnownShape(rewriter_.graph(), known->value) == nullptr;
      if (known != nullptr && !loses_shape &&
          rewriter_.graph().TypeOf(known->value) == node.operation->outputs[0].dtype)
        return rewriter_.Replace(index, {known->value});
    }
    if (TryDefer(index, node)) return;
    const Effects effects = variables_.effects().Of(node);
    if (effects.uses == EffectScope::kAny) {
      FlushAll();
    } else if (effects.uses == EffectScope::kInputs) {
      for (const Value input : node.inputs) {
        if (rewriter_.graph().TypeOf(input) == DType::kResource)
          Prepare(input, effects.writes != EffectScope::kNone);
      }
    }
    const Value handle = is_read ? node.inputs[0] : Value();
    const std::vector<Value> outputs = rewriter_.Add(std::move(node));
    if (is_read) Record({.handle = handle, .value = outputs[0]});
    rewriter_.Replace(index, outputs);
  }

  const Graph& source_;
  const KnownVariables& variables_;
  const bool is_entry_;
  ShapedRewriter rewriter_;
  Table distinct_;
  Table others_;
  bool has_deferred_ = false;
};

}  // namespace

Graph ForwardVariables(const Graph& graph, const KnownVariables& variables, bool is_entry) {
  return VariableForwarder(graph, variables, is_entry).Run();
}

}  // namespace partita
