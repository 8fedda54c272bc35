// Early releases of TensorFlow wrote ops that have since been replaced, and it still runs them.

#ifndef PARTITA_GRAPH_IMPORT_DEPRECATED_OPS_H_
#define PARTITA_GRAPH_IMPORT_DEPRECATED_OPS_H_

namespace tensorflow {
class GraphDef;
}  // namespace tensorflow

namespace partita {

// Gives each such node of the graph the current op that does the same. Nodes keep their names and
// their outputs' positions. Functions are left alone, since they are younger than these ops.
void ReplaceDeprecatedOps(tensorflow::GraphDef& graph);

}  // namespace partita

#endif  // PARTITA_GRAPH_IMPORT_DEPRECATED_OPS_H_
