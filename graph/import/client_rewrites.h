// Undoes the optimisations that TensorFlow (Grappler) has applied to a graph before it reaches us.
// An eager client optimises parts of functions for its own machine, which leaves private ops such
// as _FusedMatMul and _MklNativeConv2D. Some tools save models that are optimised in the same way.

#ifndef PARTITA_GRAPH_IMPORT_CLIENT_REWRITES_H_
#define PARTITA_GRAPH_IMPORT_CLIENT_REWRITES_H_

namespace tensorflow {
class FunctionDef;
class GraphDef;
class NodeDef;
}  // namespace tensorflow

namespace partita {

// Replaces the node's private op by the public op that it stands for, if there is one, and removes
// the job, replica and task from its device.
void UndoClientRewrites(tensorflow::NodeDef& node);

// Does the same for every node of a function, and expands each fused node into the ops that it was
// made of. A node that cannot be expanded is left for the linker to refuse.
void UndoClientRewrites(tensorflow::FunctionDef& function);

// Does the same for a graph's nodes and functions, but leaves their devices as they are.
void ReplacePrivateOps(tensorflow::GraphDef& graph);

}  // namespace partita

#endif  // PARTITA_GRAPH_IMPORT_CLIENT_REWRITES_H_
