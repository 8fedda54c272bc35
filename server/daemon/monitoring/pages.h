// The pages that an operator sees over HTTP: status, metrics and health checks.

#ifndef PARTITA_SERVER_DAEMON_MONITORING_PAGES_H_
#define PARTITA_SERVER_DAEMON_MONITORING_PAGES_H_

#include <string>
#include <vector>

#include "server/api/serving/serving_api.h"
#include "server/rpc/peers/forwarder.h"
#include "server/rpc/request_pipeline.h"
#include "server/rpc/server.h"
#include "server/runtime/function_registry.h"
#include "server/session/eager_context.h"
#include "server/session/session_manager.h"

namespace partita {

// The parts of the daemon that the pages report on.
struct DaemonView {
  std::string_view version;
  Runtime& runtime;
  const FunctionRegistry& functions;
  const SessionManager& sessions;
  const EagerContexts& contexts;
  const ServingApi& serving;
  const RequestPipeline& pipeline;
  // Null for a lone daemon.
  Forwarder* forwarder;
};

struct FunctionUsage {
  std::string container;
  std::string function;
  Callable::Usage usage;
};

// Returns the functions that the caller may see, the most called first.
std::vector<FunctionUsage> ListFunctionUsage(const FunctionRegistry& functions,
                                             const Caller& caller);

// Returns the metrics in Prometheus's text format.
std::string ExportMetrics(const DaemonView& daemon);

// Returns the status page as HTML, with only what the caller may see.
std::string RenderStatusPage(const DaemonView& daemon, const Caller& caller);

struct PageOptions {
  // A further path for the metrics, from TensorFlow Serving's monitoring configuration. It may be
  // empty.
  std::string metrics_path;
  // Whether the port is loopback or has an access policy. If not, the status page and /metrics are
  // refused.
  bool is_protected = false;
};

// Puts the status page, the metrics, /healthz and /readyz in front of the port's handler.
void AddPages(const DaemonView& daemon, PageOptions options, HttpPortOptions& port);

}  // namespace partita

#endif  // PARTITA_SERVER_DAEMON_MONITORING_PAGES_H_
