#include "server/api/session/master_service.h"

#include "compat/master.pb.h"
#include "formats/tensor/tensor_proto.h"
#include "graph/ir/node_errors.h"
#include "server/api/reply_size.h"
#include "server/api/session/run_metadata.h"
#include "server/api/tensorflow_values.h"
#include "server/rpc/status_message.h"

namespace partita {
namespace {

namespace tf = tensorflow;
using std::chrono::milliseconds;

constexpr size_t kMaxErrorInBodyBytes = 1 << 20;
// Longer timeouts would overflow as nanoseconds, and mean "never" anyway.
constexpr milliseconds kMaxTimeout = std::chrono::years(100);

// TensorFlow's Python client finds the node by this mark, and shows where in
// the user's code it was made.
absl::Status MarkNode(const absl::Status& status) {
  const std::optional<std::string> node = FailedNodeName(status);
  if (!node) return status;
  return Error(status.code(), status.message(), "\n\t [[{{node ", *node, "}}]]");
}

template <typename Field>
std::vector<std::string> TakeNames(Field& names) {
  return {std::make_move_iterator(names.begin()), std::make_move_iterator(names.end())};
}

Session::SavedCall CallOf(SubgraphSpec subgraph, const tf::RunOptions& options) {
  return {.subgraph = std::move(subgraph),
          .timeout = milliseconds(options.timeout_in_ms()),
          .traced = options.trace_level() != tf::RunOptions::NO_TRACE,
          .lists_partitions = options.output_partition_graphs()};
}

bool WantsMetadata(const Session::SavedCall& call) { return call.traced || call.lists_partitions; }

// Where the tensors of a step come from and go to.
struct StepMessages {
  std::vector<tf::TensorProto*> feeds;
  std::vector<tf::TensorProto*> fetches;
  tf::RunMetadata* metadata = nullptr;
  int64_t request_id = 0;
  // Empty unless it is a step of a partial run.
  std::string_view partial_run;
};

class MasterAdapter {
 public:
  MasterAdapter(Runtime& runtime, SessionManager& sessions)
      : runtime_(runtime), sessions_(sessions) {}

  // Each step checks the containers that it touches.
  static absl::Status Authorize(const Caller& caller, const google::protobuf::Message& /*any*/) {
    return caller.RequireSessions();
  }

  absl::Status CreateSession(Rpc& rpc, tf::CreateSessionRequest& request,
                             tf::CreateSessionResponse& response) {
    const tf::ConfigProto& config = request.config();
    // By default a client sends the counts of its own machine, so they must take no device away.
    const auto cpus = config.device_count().find("CPU");
    const SessionOptions options{
        .cpu_devices = cpus == config.device_count().end() ? 0 : cpus->second,
        .soft_placement = config.allow_soft_placement(),
        .isolated = config.isolate_session_state(),
        .timeout = milliseconds(config.operation_timeout_in_ms()),
        .owner = rpc.caller->name()};
    ASSIGN_OR_RETURN(ImportedGraph graph,
                     ImportGraph(std::move(*request.mutable_graph_def()), runtime_.allocator()));
    ASSIGN_OR_RETURN(const SessionManager::Opened opened,
                     sessions_.Open(std::move(graph), options, rpc.connection.get()));
    response.set_session_handle(opened.handle);
    response.set_graph_version(opened.graph_version);
    return absl::OkStatus();
  }

  absl::Status ExtendSession(Rpc& rpc, tf::ExtendSessionRequest& request,
                             tf::ExtendSessionResponse& response) {
    ASSIGN_OR_RETURN(const std::shared_ptr<Session> session, SessionOf(rpc, request));
    ASSIGN_OR_RETURN(ImportedGraph graph,
                     ImportGraph(std::move(*request.mutable_graph_def()), runtime_.allocator()));
    ASSIGN_OR_RETURN(const int64_t version,
                     session->Extend(std::move(graph), request.current_graph_version()));
    response.set_new_graph_version(version);
    return absl::OkStatus();
  }

  absl::Status RunStep(Rpc& rpc, tf::RunStepRequest& request, tf::RunStepResponse& response) {
    absl::Status status = TryStep(rpc, request, response);
    if (status.ok() || !request.store_errors_in_response_body()) return status;
    rpc.failure_in_body = status;
    response.Clear();
    response.set_status_code(static_cast<int>(status.code()));
    response.set_status_error_message(FitMessage(status.message(), kMaxErrorInBodyBytes));
    return absl::OkStatus();
  }

  absl::Status PartialRunSetup(Rpc& rpc, tf::PartialRunSetupRequest& request,
                               tf::PartialRunSetupResponse& response) {
    ASSIGN_OR_RETURN(const std::shared_ptr<Session> session, SessionOf(rpc, request));
    const SubgraphSpec subgraph{.feeds = TakeNames(*request.mutable_feed()),
                                .fetches = TakeNames(*request.mutable_fetch()),
                                .targets = TakeNames(*request.mutable_target())};
    ASSIGN_OR_RETURN(*response.mutable_partial_run_handle(), session->StartPartialRun(subgraph));
    return absl::OkStatus();
  }

  absl::Status CloseSession(Rpc& rpc, tf::CloseSessionRequest& request,
                            tf::CloseSessionResponse& /*response*/) {
    return sessions_.Close(request.session_handle(), rpc.caller->name());
  }

  absl::Status ListDevices(Rpc& rpc, tf::ListDevicesRequest& request,
                           tf::ListDevicesResponse& response) {
    DeviceSet devices = runtime_.devices().default_devices();
    if (!request.session_handle().empty()) {
      ASSIGN_OR_RETURN(const std::shared_ptr<Session> session, SessionOf(rpc, request));
      devices = session->devices();
    }
    DescribeDevices(devices, runtime_, "", *response.mutable_local_device());
    return absl::OkStatus();
  }

  absl::Status Reset(Rpc& rpc, tf::ResetRequest& request, tf::ResetResponse& /*response*/) {
    return sessions_.Reset(TakeNames(*request.mutable_container()), rpc.Context(),
                           rpc.caller->name());
  }

  absl::Status MakeCallable(Rpc& rpc, tf::MakeCallableRequest& request,
                            tf::MakeCallableResponse& response) {
    ASSIGN_OR_RETURN(const std::shared_ptr<Session> session, SessionOf(rpc, request));
    tf::CallableOptions& options = *request.mutable_options();
    SubgraphSpec subgraph{.feeds = TakeNames(*options.mutable_feed()),
                          .fetches = TakeNames(*options.mutable_fetch()),
                          .targets = TakeNames(*options.mutable_target())};
    for (const auto& connection : options.tensor_connection()) {
      subgraph.connections.emplace_back(connection.from_tensor(), connection.to_tensor());
    }
    ASSIGN_OR_RETURN(const int64_t handle,
                     session->Save(CallOf(std::move(subgraph), options.run_options())));
    response.set_handle(handle);
    return absl::OkStatus();
  }

  absl::Status RunCallable(Rpc& rpc, tf::RunCallableRequest& request,
                           tf::RunCallableResponse& response) {
    ASSIGN_OR_RETURN(const std::shared_ptr<Session> session, SessionOf(rpc, request));
    ASSIGN_OR_RETURN(const std::shared_ptr<const Session::SavedCall> call,
                     session->FindSaved(request.handle()));
    if (request.feed_size() != std::ssize(call->subgraph.feeds)) {
      return InvalidArgument("the callable takes ", call->subgraph.feeds.size(), " feeds, but ",
                             request.feed_size(), " were given");
    }
    StepMessages messages{.metadata = WantsMetadata(*call) ? response.mutable_metadata() : nullptr,
                          .request_id = request.request_id()};
    for (tf::TensorProto& feed : *request.mutable_feed()) messages.feeds.push_back(&feed);
    for (size_t i = 0; i < call->subgraph.fetches.size(); ++i)
      messages.fetches.push_back(response.add_fetch());
    return Run(rpc, *session, *call, messages);
  }

  absl::Status ReleaseCallable(Rpc& rpc, tf::ReleaseCallableRequest& request,
                               tf::ReleaseCallableResponse& /*response*/) {
    ASSIGN_OR_RETURN(const std::shared_ptr<Session> session, SessionOf(rpc, request));
    return session->Release(request.handle());
  }

 private:
  template <typename Request>
  absl::StatusOr<std::shared_ptr<Session>> SessionOf(const Rpc& rpc, const Request& request) const {
    return sessions_.Find(request.session_handle(), rpc.session_client());
  }

  absl::Status TryStep(Rpc& rpc, tf::RunStepRequest& request, tf::RunStepResponse& response) {
    ASSIGN_OR_RETURN(const std::shared_ptr<Session> session, SessionOf(rpc, request));
    SubgraphSpec subgraph{.fetches = TakeNames(*request.mutable_fetch()),
                          .targets = TakeNames(*request.mutable_target())};
    StepMessages messages{.request_id = request.request_id(),
                          .partial_run = request.partial_run_handle()};
    for (tf::NamedTensorProto& feed : *request.mutable_feed()) {
      subgraph.feeds.push_back(feed.name());
      messages.feeds.push_back(feed.mutable_tensor());
    }
    for (const std::string& name : subgraph.fetches) {
      tf::NamedTensorProto& fetch = *response.add_tensor();
      fetch.set_name(name);
      messages.fetches.push_back(fetch.mutable_tensor());
    }
    const Session::SavedCall call = CallOf(std::move(subgraph), request.options());
    if (WantsMetadata(call)) messages.metadata = response.mutable_metadata();
    return Run(rpc, *session, call, messages);
  }

  absl::Status Run(Rpc& rpc, Session& session, const Session::SavedCall& call,
                   const StepMessages& messages) {
    Cancellation cancellation;
    cancellation.set_parents(&rpc.cancellation(), &session.lifetime());
    const milliseconds timeout =
        call.timeout > milliseconds(0) ? call.timeout : session.options().timeout;
    if (timeout > milliseconds(0)) cancellation.LimitTo(std::min(timeout, kMaxTimeout));

    std::vector<Tensor> feeds;
    for (size_t i = 0; i < messages.feeds.size(); ++i) {
      absl::StatusOr<Tensor> feed = DecodeFeed(*messages.feeds[i], runtime_);
      RETURN_IF_ERROR(WithContext(feed.status(), "feed '", call.subgraph.feeds[i], "'"));
      feeds.push_back(*std::move(feed));
    }
    const auto encode = [&](std::span<const Tensor> results) -> absl::Status {
      RETURN_IF_ERROR(CheckReplySize(results));
      for (size_t i = 0; i < results.size(); ++i) {
        messages.fetches[i]->Clear();
        RETURN_IF_ERROR(WithContext(EncodeTensor(results[i], *messages.fetches[i]), "fetch '",
                                    call.subgraph.fetches[i], "'"));
      }
      return absl::OkStatus();
    };
    Trace trace;
    std::shared_ptr<const Executable> plan;
    CallContext context = rpc.Context();
    context.cancellation = &cancellation;
    if (call.traced) context.trace = &trace;
    if (call.lists_partitions) context.plan = &plan;
    RETURN_IF_ERROR(
        MarkNode(messages.partial_run.empty()
                     ? session.Run(call.subgraph, feeds, messages.request_id, context, encode)
                     : session.ContinuePartialRun(messages.partial_run, call.subgraph, feeds,
                                                  context, encode)));
    if (call.traced) EncodeTrace(trace, *messages.metadata);
    if (plan != nullptr) EncodePartitions(plan->program(), *messages.metadata);
    return absl::OkStatus();
  }

  Runtime& runtime_;
  SessionManager& sessions_;
};

}  // namespace

Service MakeMasterService(Runtime& runtime, SessionManager& sessions) {
  return ServiceBuilder("tensorflow.MasterService",
                        std::make_shared<MasterAdapter>(runtime, sessions))
      .Add("CreateSession", Role::kWrite, &MasterAdapter::CreateSession)
      .Add("ExtendSession", Role::kWrite, &MasterAdapter::ExtendSession)
      .Add("RunStep", Role::kWrite, &MasterAdapter::RunStep)
      .Add("PartialRunSetup", Role::kWrite, &MasterAdapter::PartialRunSetup)
      .Add("CloseSession", Role::kWrite, &MasterAdapter::CloseSession)
      .AllowWhenOutOfMemory()
      .NeverShed()
      .Add("ListDevices", Role::kWrite, &MasterAdapter::ListDevices)
      .Add("Reset", Role::kWrite, &MasterAdapter::Reset)
      .AllowWhenOutOfMemory()
      .Add("MakeCallable", Role::kWrite, &MasterAdapter::MakeCallable)
      .Add("RunCallable", Role::kWrite, &MasterAdapter::RunCallable)
      .Add("ReleaseCallable", Role::kWrite, &MasterAdapter::ReleaseCallable)
      .AllowWhenOutOfMemory()
      .NeverShed()
      .Build();
}

}  // namespace partita
