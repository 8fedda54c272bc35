#include "server/daemon/monitoring/pages.h"

#include "server/api/serving/rest_api.h"

namespace partita {
namespace {

constexpr std::string_view kStatusPagePath = "/";
constexpr std::string_view kMetricsPath = "/metrics";

std::optional<HttpResponse> Probe(const DaemonView& daemon, std::string_view path) {
  if (path != "/healthz" && path != "/readyz") return std::nullopt;
  const absl::Status status =
      path == "/readyz" ? daemon.pipeline.readiness().Check() : absl::OkStatus();
  return status.ok() ? HttpResponse{.body = "{\"status\": \"ok\"}\n"} : RestFailure(status);
}

absl::StatusOr<HttpResponse> Page(const DaemonView& daemon, const PageOptions& options,
                                  const Caller& caller, std::string_view path) {
  if (!options.is_protected && path != options.metrics_path) {
    return PermissionDenied(
        "the whole network can reach this port, so this page needs --tokens_file, "
        "--tls_client_ca or --allow_unauthenticated");
  }
  if (path == kStatusPagePath) {
    return HttpResponse{
        .content_type = "text/html; charset=utf-8",
        .headers =
            "Content-Security-Policy: default-src 'none'; style-src "
            "'unsafe-inline'; frame-ancestors 'none'\r\nCache-Control: no-store\r\n",
        .may_cross_origins = false,
        .body = RenderStatusPage(daemon, caller)};
  }
  RETURN_IF_ERROR(caller.Require(Scope::Kind::kPage, "metrics"));
  return HttpResponse{.content_type = "text/plain; version=0.0.4",
                      .may_cross_origins = false,
                      .body = ExportMetrics(daemon)};
}

}  // namespace

std::vector<FunctionUsage> ListFunctionUsage(const FunctionRegistry& functions,
                                             const Caller& caller) {
  std::vector<FunctionUsage> list;
  for (auto& [container, function, callable] : functions.Activities()) {
    if (!caller.Covers(Scope::Kind::kContainer, container)) continue;
    list.push_back({.container = std::move(container),
                    .function = std::move(function),
                    .usage = callable != nullptr ? callable->usage() : Callable::Usage()});
  }
  std::ranges::stable_sort(list, std::greater(),
                           [](const FunctionUsage& each) { return each.usage.calls.count; });
  return list;
}

void AddPages(const DaemonView& daemon, PageOptions options, HttpPortOptions& port) {
  port.browser_path = kStatusPagePath;
  port.probe = std::bind_front(Probe, daemon);
  port.handle = [daemon, options = std::move(options), others = std::move(port.handle)](
                    Rpc& rpc, const HttpRequest& request, HttpResponse& response) -> absl::Status {
    const std::string& path = request.path;
    const bool is_page = path == kStatusPagePath || path == kMetricsPath ||
                         (!path.empty() && path == options.metrics_path);
    if (!is_page || request.method != "GET") return others(rpc, request, response);
    ASSIGN_OR_RETURN(response, Page(daemon, options, *rpc.caller, path));
    return absl::OkStatus();
  };
}

}  // namespace partita
