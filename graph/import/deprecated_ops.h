// Early releases of TensorFlow wrote ops that have since been replaced, and it still runs them.

#ifndef PARTITA_GRAPH_IMPORT_DEPRECATED_OPS_H_
#define PARTITA_GRAPH_IMPORT_DEPRECATED_OPS_H_

namespace tensorflow {
class GraphDef;
}  // namespace tensorflow

namespace partita {

// Replaces each such op in the graph by the current op that does the same. Nodes keep their names
// and the positions of their outputs. Functions are left alone, since TensorFlow introduced them
// after it had replaced these ops.
void ReplaceDeprecatedOps(tensorflow::GraphDef& graph);

}  // namespace partita

#endif  // PARTITA_GRAPH_IMPORT_DEPRECATED_OPS_H_
