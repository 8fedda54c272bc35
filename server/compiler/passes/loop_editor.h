#ifndef PARTITA_SERVER_COMPILER_PASSES_LOOP_EDITOR_H_
#define PARTITA_SERVER_COMPILER_PASSES_LOOP_EDITOR_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "server/compiler/passes/editor.h"

namespace partita {

// Rewrites a loop's body, and adds to the graph that holds the loop.
class LoopEditor {
 public:
  // Calls `edit` for each loop that has functions of its own, inner ones first. It must write the
  // new body's nodes and return its results. Values that a loop only carries along leave it.
  static void EditEach(Module& module, absl::FunctionRef<std::vector<Value>(LoopEditor&)> edit);

  // As they were.
  const Graph& condition() const { return condition_; }
  const Graph& body() const { return body_; }

  Editor& inside() { return inside_; }
  // New nodes stand in for the loop, and come before it.
  Editor& outside() { return outside_; }
  // The value outside that an argument of the body starts as.
  Value StartOf(Value argument) const { return loop_.inputs[argument.index]; }
  // A new argument of the body that always has this value from outside, whose shape is known.
  Value Carry(Value outer);

 private:
  LoopEditor(const Module& module, Node loop, Editor& outside);

  // Adds the loop outside, and returns what its old outputs have become.
  std::vector<Value> Finish(std::vector<Value> results, Module& module);

  Node loop_;
  const Graph& condition_;
  const Graph& body_;
  Editor inside_;
  Editor& outside_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_PASSES_LOOP_EDITOR_H_
