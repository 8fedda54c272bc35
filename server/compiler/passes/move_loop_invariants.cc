#include <map>

#include "server/compiler/analysis/graph_queries.h"
#include "server/compiler/passes/loop_rewriter.h"
#include "server/compiler/passes/passes.h"

namespace partita {
namespace {

class InvariantMover {
 public:
  InvariantMover(LoopRewriter& loop, const KnownVariables& variables)
      : loop_(loop),
        body_(loop.body()),
        is_invariant_(FindLoopInvariantNodes(loop.condition(), body_, variables)),
        moved_(body_.nodes.size()) {}

  std::vector<Value> Run() {
    for (int index = 0; index < std::ssize(body_.nodes); ++index) {
      Node node = body_.nodes[index];
      if (is_invariant_[index] && !node.Is(kConstant)) {
        Move(index);
      } else {
        node.inputs = Inside(std::move(node.inputs));
        loop_.inside().Replace(index, loop_.inside().Add(std::move(node)));
      }
    }
    return Inside(body_.results);
  }

 private:
  void Move(int index) {
    Node node = body_.nodes[index];
    for (Value& input : node.inputs) input = Outside(input);
    moved_[index] = loop_.outside().Add(std::move(node));
  }

  Value Outside(Value value) {
    if (value.is_argument()) return loop_.StartOf(value);
    // Constants are copied only when they are needed.
    if (moved_[value.node].empty()) Move(value.node);
    return moved_[value.node][value.index];
  }

  std::vector<Value> Inside(std::vector<Value> values) {
    for (Value& value : values) {
      if (value.is_argument() || !is_invariant_[value.node] || body_.ConstantOf(value) != nullptr) {
        value = loop_.inside().Map(value);
        continue;
      }
      const auto [carried, is_new] = carried_.try_emplace(value);
      if (is_new) carried->second = loop_.Carry(Outside(value));
      value = carried->second;
    }
    return values;
  }

  LoopRewriter& loop_;
  const Graph& body_;
  const std::vector<bool> is_invariant_;
  // For each node of the body that has moved, its outputs in the outer graph.
  std::vector<std::vector<Value>> moved_;
  std::map<Value, Value> carried_;
};

}  // namespace

void MoveLoopInvariants(Module& module, const KnownVariables& variables) {
  LoopRewriter::EditEach(module,
                         [&](LoopRewriter& loop) { return InvariantMover(loop, variables).Run(); });
}

}  // namespace partita
