// An eager client optimises parts of functions for its own machine before it sends them. Some
// tools save models that they have optimised in the same way.

#ifndef PARTITA_GRAPH_IMPORT_CLIENT_REWRITES_H_
#define PARTITA_GRAPH_IMPORT_CLIENT_REWRITES_H_

namespace tensorflow {
class FunctionDef;
class GraphDef;
class NodeDef;
}  // namespace tensorflow

namespace partita {

// Gives the node the public op that its private one stands for, if there is one, and a device that
// names no job or task.
void UndoClientRewrites(tensorflow::NodeDef& node);

// The same for every node. Fused nodes become the ops that they were made of; one that cannot is
// left for linking to refuse.
void UndoClientRewrites(tensorflow::FunctionDef& function);

// The same for a graph's nodes and functions, but devices stay as they are.
void ReplacePrivateOps(tensorflow::GraphDef& graph);

}  // namespace partita

#endif  // PARTITA_GRAPH_IMPORT_CLIENT_REWRITES_H_
