#include "server/api/eager/eager_services.h"

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_split.h"
#include "eager/worker.pb.h"
#include "formats/tensor/tensor_proto.h"
#include "server/api/eager/eager_queue.h"
#include "server/api/reply_size.h"
#include "server/api/tensorflow_values.h"
#include "server/rpc/guard/admission.h"
#include "tensor/heap_guard.h"

namespace partita {
namespace {

namespace tf = tensorflow;
namespace eager = tensorflow::eager;

class EagerAdapter {
 public:
  EagerAdapter(Runtime& runtime, EagerContexts& contexts)
      : runtime_(runtime), contexts_(contexts) {}

  // A context reaches no container but its own.
  static absl::Status Authorize(const Caller& caller, const google::protobuf::Message& /*any*/) {
    return caller.RequireSessions();
  }

  // The client gives the devices its own name for this task.
  absl::Status GetStatus(Rpc& /*rpc*/, tf::GetStatusRequest& /*request*/,
                         tf::GetStatusResponse& response) {
    DescribeDevices(runtime_.devices().default_devices(), runtime_, "",
                    *response.mutable_device_attributes());
    return absl::OkStatus();
  }

  absl::Status CreateContext(Rpc& rpc, eager::CreateContextRequest& request,
                             eager::CreateContextResponse& response) {
    const std::string& owner = rpc.caller->name();
    const std::string task = absl::StrCat("/job:", request.server_def().job_name(),
                                          "/replica:0/task:", request.server_def().task_index());
    auto context = std::make_unique<EagerContext>(
        runtime_, task,
        contexts_.rendezvous.Open(owner, static_cast<int64_t>(request.context_id())));
    context->view() = request.context_view_id();
    // Beyond this it means "never", and would overflow.
    constexpr int64_t kMaxSeconds = int64_t{1} << 31;
    const std::chrono::seconds timeout(
        std::clamp<int64_t>(request.keep_alive_secs(), 0, kMaxSeconds));
    RETURN_IF_ERROR(
        WithContext(contexts_.open.Add(rpc.session_client(), absl::StrCat(request.context_id()),
                                       std::move(context), timeout),
                    "eager contexts"));
    DescribeDevices(runtime_.devices().default_devices(), runtime_, task,
                    *response.mutable_device_attributes());
    return absl::OkStatus();
  }

  absl::Status UpdateContext(Rpc& rpc, eager::UpdateContextRequest& request,
                             eager::UpdateContextResponse& response) {
    ASSIGN_OR_RETURN(const std::shared_ptr<EagerContext> context, Find(rpc, request.context_id()));
    context->view() = request.context_view_id();
    DescribeDevices(runtime_.devices().default_devices(), runtime_, context->task(),
                    *response.mutable_device_attributes());
    return absl::OkStatus();
  }

  absl::Status KeepAlive(Rpc& rpc, eager::ContextRequest& request,
                         eager::KeepAliveResponse& response) {
    ASSIGN_OR_RETURN(const std::shared_ptr<EagerContext> context, Find(rpc, request.context_id()));
    response.set_context_view_id(context->view());
    return absl::OkStatus();
  }

  // Ignores a request from before the last update, and one for a context that has expired.
  absl::Status CloseContext(Rpc& rpc, eager::CloseContextRequest& request,
                            eager::Nothing& /*response*/) {
    const auto context = Find(rpc, request.context_id());
    if (context.ok() && request.context_view_id() >= (*context)->view())
      contexts_.open.Close(rpc.caller->name(), absl::StrCat(request.context_id()));
    return absl::OkStatus();
  }

  absl::Status WaitQueueDone(Rpc& rpc, eager::ContextRequest& request,
                             eager::Nothing& /*response*/) {
    ASSIGN_OR_RETURN(const std::shared_ptr<EagerContext> context, Find(rpc, request.context_id()));
    return context->AwaitIdleQueue(rpc.cancellation());
  }

  absl::Status Enqueue(Rpc& rpc, eager::EnqueueRequest& request, eager::EnqueueResponse& response) {
    ASSIGN_OR_RETURN(const std::shared_ptr<EagerContext> context, Find(rpc, request.context_id()));
    return Perform(rpc, *context, request, response);
  }

  absl::Status EnqueueInStream(Rpc& rpc, eager::EnqueueRequest& request,
                               eager::EnqueueResponse& response) {
    ASSIGN_OR_RETURN(const std::shared_ptr<EagerContext> context, Find(rpc, request.context_id()));
    context->NoteQueueItem(/*is_starting=*/true);
    const absl::Cleanup end = [&] { context->NoteQueueItem(/*is_starting=*/false); };
    return Perform(rpc, *context, request, response);
  }

  absl::Status RunComponentFunction(Rpc& rpc, eager::RunComponentFunctionRequest& request,
                                    eager::QueueResponse& response) {
    ASSIGN_OR_RETURN(const std::shared_ptr<EagerContext> context, Find(rpc, request.context_id()));
    const int64_t id = request.operation().func_step_id();
    const std::shared_ptr<Rendezvous::Step> step =
        contexts_.rendezvous.Open(rpc.caller->name(), id);
    context->HoldStep(id, step);
    RETURN_IF_ERROR(context->AwaitIdleQueue(rpc.cancellation(), request.operation().id()));
    absl::Status status = EagerQueue(runtime_, *context, rpc.Context())
                              .Execute(request.operation(), request.output_num(), *step, response);
    // With several devices, other parts of the function may yet send.
    if (!status.ok() || runtime_.devices().default_devices().size() == 1) step->End(status);
    return status;
  }

  absl::Status RecvTensor(Rpc& rpc, tf::RecvTensorRequest& request,
                          tf::RecvTensorResponse& response) {
    const std::vector<std::string_view> parts =
        absl::StrSplit(request.rendezvous_key(), absl::MaxSplits(';', 5));
    if (parts.size() != 5) return InvalidArgument("the rendezvous key must have five parts");
    if (parts[4] != "0:0") {
      return Unimplemented(
          "a loop cannot span the client and the daemon; call the function within "
          "`with tf.device(...)` of the daemon");
    }
    const std::shared_ptr<Rendezvous::Step> step =
        contexts_.rendezvous.Open(rpc.caller->name(), request.step_id());
    Admission::NoteWaiting();
    ASSIGN_OR_RETURN(
        const std::optional<Tensor> value,
        step->Take(absl::StrCat(parts[0], ";", parts[2], ";", parts[3]), rpc.cancellation()));
    response.set_is_dead(!value);
    if (!value) return absl::OkStatus();
    if (value->dtype() == DType::kVariant || value->dtype() == DType::kResource) {
      return Unimplemented(
          "a dataset, list or handle cannot leave the daemon; use it within the "
          "`with tf.device(...)` that it was made in");
    }
    RETURN_IF_ERROR(CheckReplySize({&*value, 1}));
    return EncodeTensor(*value, *response.mutable_tensor());
  }

 private:
  absl::StatusOr<std::shared_ptr<EagerContext>> Find(const Rpc& rpc, uint64_t id) const {
    if (auto context = contexts_.open.Find(rpc.session_client(), absl::StrCat(id))) return context;
    return Error(
        absl::StatusCode::kAborted, "there is no eager context ", id,
        ": it was closed, it has expired, it made way for another at --max_sessions after its "
        "connection had closed, or the daemon has restarted",
        runtime_.cluster() != nullptr
            ? absl::StrCat("; or it is on another replica. ", kAffinityAdvice)
            : "");
  }

  absl::Status Perform(Rpc& rpc, EagerContext& context, eager::EnqueueRequest& request,
                       eager::EnqueueResponse& response) {
    EagerQueue queue(runtime_, context, rpc.Context());
    absl::Status status;
    for (eager::QueueItem& item : *request.mutable_queue()) {
      // A release is never sent again, so it is carried out after a failure too, and when memory
      // has run out.
      if (!IsRelease(item.item_case())) {
        if (status.ok() && !HeapGuard::Reset()) status = HeapGuard::Exhausted();
        if (!status.ok()) continue;
      }
      status.Update(queue.Perform(item, *response.add_queue_response()));
    }
    return status;
  }

  Runtime& runtime_;
  EagerContexts& contexts_;
};

}  // namespace

std::vector<Service> MakeEagerServices(Runtime& runtime, EagerContexts& contexts) {
  const auto adapter = std::make_shared<EagerAdapter>(runtime, contexts);
  return {ServiceBuilder("tensorflow.eager.EagerService", adapter)
              .Add("CreateContext", Role::kWrite, &EagerAdapter::CreateContext)
              .Add("UpdateContext", Role::kWrite, &EagerAdapter::UpdateContext)
              .Add("Enqueue", Role::kWrite, &EagerAdapter::Enqueue)
              .AllowWhenOutOfMemory()
              .NeverShed(HasOnlyReleases)
              .AddStream("StreamingEnqueue", Role::kWrite, &EagerAdapter::EnqueueInStream)
              .AllowWhenOutOfMemory()
              .NeverShed(HasOnlyReleases)
              .Add("WaitQueueDone", Role::kWrite, &EagerAdapter::WaitQueueDone)
              .Add("RunComponentFunction", Role::kWrite, &EagerAdapter::RunComponentFunction)
              .Add("KeepAlive", Role::kWrite, &EagerAdapter::KeepAlive)
              .AllowWhenOutOfMemory()
              .NeverShed()
              .Add("CloseContext", Role::kWrite, &EagerAdapter::CloseContext)
              .AllowWhenOutOfMemory()
              .NeverShed()
              .Build(),
          ServiceBuilder("tensorflow.WorkerService", adapter)
              .Add("GetStatus", Role::kWrite, &EagerAdapter::GetStatus)
              .AllowWhenOutOfMemory()
              .Add("RecvTensor", Role::kWrite, &EagerAdapter::RecvTensor)
              .Build()};
}

}  // namespace partita
