// Partita's C++ library: trace functions, run them on a daemon, and differentiate them.

#ifndef PARTITA_CLIENT_CPP_PARTITA_H_
#define PARTITA_CLIENT_CPP_PARTITA_H_

// IWYU pragma: begin_exports
#include "client/cpp/client.h"
#include "client/cpp/control_flow.h"
#include "client/cpp/function.h"
#include "client/cpp/gradients.h"
#include "client/cpp/graph_scope.h"
#include "client/cpp/ops.h"
#include "client/cpp/scopes.h"
#include "client/cpp/table.h"
#include "client/cpp/variable.h"
// IWYU pragma: end_exports

#endif  // PARTITA_CLIENT_CPP_PARTITA_H_
