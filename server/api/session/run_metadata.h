// Fills in the RunMetadata that a session's client may request for a step.

#ifndef PARTITA_SERVER_API_SESSION_RUN_METADATA_H_
#define PARTITA_SERVER_API_SESSION_RUN_METADATA_H_

#include "compat/master.pb.h"
#include "server/compiler/plan.h"
#include "server/executor/trace.h"

namespace partita {

void EncodeTrace(const Trace& trace, tensorflow::RunMetadata& metadata);

// Adds a graph for each device, with the name, op and device of the nodes that it runs.
void EncodePartitions(const Program& program, tensorflow::RunMetadata& metadata);

}  // namespace partita

#endif  // PARTITA_SERVER_API_SESSION_RUN_METADATA_H_
