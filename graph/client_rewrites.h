// An eager client optimises parts of functions for its own machine before it sends them.

#ifndef PARTITA_GRAPH_CLIENT_REWRITES_H_
#define PARTITA_GRAPH_CLIENT_REWRITES_H_

namespace tensorflow {
class FunctionDef;
class NodeDef;
}  // namespace tensorflow

namespace partita {

// Gives the node the public op that its private one stands for, if there is one, and a device that
// names no job or task.
void UndoClientRewrites(tensorflow::NodeDef& node);

// The same for every node. Fused nodes become the ops that they were made of; one that cannot is
// left for linking to refuse.
void UndoClientRewrites(tensorflow::FunctionDef& function);

}  // namespace partita

#endif  // PARTITA_GRAPH_CLIENT_REWRITES_H_
