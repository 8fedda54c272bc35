#ifndef PARTITA_SERVER_COMPILER_PASSES_LOOP_REWRITER_H_
#define PARTITA_SERVER_COMPILER_PASSES_LOOP_REWRITER_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "server/compiler/passes/shaped_rewriter.h"

namespace partita {

// Rewrites a loop's body together with the graph that holds the loop, for passes that move work out
// of loops.
class LoopRewriter {
 public:
  // Calls `edit` for each specialised loop, inner ones first. `edit` must write the new body's
  // nodes through inside(), and return its results. Loop-carried values that the loop neither reads
  // nor changes are then removed from it.
  static void EditEach(Module& module, absl::FunctionRef<std::vector<Value>(LoopRewriter&)> edit);

  // The loop's functions as they were before the rewrite.
  const Graph& condition() const { return condition_; }
  const Graph& body() const { return body_; }

  ShapedRewriter& inside() { return inside_; }
  // Nodes that are added here come before the loop, and get its origin.
  ShapedRewriter& outside() { return outside_; }
  // Returns the initial value, in the outer graph, of an argument of the body.
  Value StartOf(Value argument) const { return loop_.inputs[argument.index]; }
  // Passes a value of the outer graph, which must have a static shape, into every iteration.
  // Returns the body's new argument.
  Value Carry(Value outer);

 private:
  LoopRewriter(const Module& module, Node loop, ShapedRewriter& outside);

  // Adds the loop to the outer graph, and returns what its old outputs have become.
  std::vector<Value> Finish(std::vector<Value> results, Module& module);

  Node loop_;
  const Graph& condition_;
  const Graph& body_;
  ShapedRewriter inside_;
  ShapedRewriter& outside_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_PASSES_LOOP_REWRITER_H_
