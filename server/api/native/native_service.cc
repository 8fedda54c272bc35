#include "server/api/native/native_service.h"

#include "formats/io/bytes.h"
#include "formats/tensor/native_tensor.h"
#include "graph/import/import.h"
#include "graph/link/derivatives.h"
#include "graph/link/link.h"
#include "server/api/native/method_groups.h"
#include "server/api/native/native_inspection.h"
#include "server/api/native/native_values.h"
#include "server/rpc/status_message.h"
#include "server/runtime/variables.h"
#include "tensor/heap_guard.h"

namespace partita {
namespace {

constexpr size_t kMaxRequestIdBytes = 128;

void EncodeTrace(const Trace& trace, v1::RunResponse& response) {
  for (const Trace::Event& event : trace.events) {
    v1::TraceEvent& message = *response.add_trace();
    message.set_node(event.node);
    message.set_op(event.op);
    message.set_device(event.device);
    message.set_start_nanos(event.start_nanos);
    message.set_duration_nanos(event.duration_nanos);
  }
}

void ReportFailure(const absl::Status& status, v1::RunStreamResponse& response) {
  response.mutable_failure()->set_code(static_cast<int>(status.code()));
  response.mutable_failure()->set_message(FitMessage(status.message(), kMaxStatusBytes));
}

class NativeAdapter {
 public:
  NativeAdapter(Runtime& runtime, FunctionRegistry& functions)
      : runtime_(runtime), functions_(functions) {}

  template <typename Request>
  static absl::Status Authorize(const Caller& caller, const Request& request) {
    return caller.Require(Scope::Kind::kContainer, ContainerOf(request));
  }
  static absl::Status Authorize(const Caller& /*caller*/, const v1::ListDevicesRequest& /*any*/) {
    return absl::OkStatus();
  }

  absl::Status RegisterFunctions(Rpc& /*rpc*/, v1::RegisterFunctionsRequest& request,
                                 v1::RegisterFunctionsResponse& response) {
    ASSIGN_OR_RETURN(const FunctionLibrary library,
                     request.has_library_text()
                         ? ImportLibraryText(request.library_text(), runtime_.allocator())
                         : ImportLibraryBytes(request.library_bytes(), runtime_.allocator()));
    if (library.empty()) return InvalidArgument("the library holds no function");
    ASSIGN_OR_RETURN(const LibraryChange change,
                     functions_.Register(ContainerOf(request), library, request.replace()));
    EncodeChange(change, response);
    return absl::OkStatus();
  }

  absl::Status ListFunctions(Rpc& /*rpc*/, v1::ListFunctionsRequest& request,
                             v1::ListFunctionsResponse& response) {
    for (const auto& [name, function] : functions_.List(ContainerOf(request), request.prefix()))
      DescribeSignature(*function, *response.add_functions());
    return absl::OkStatus();
  }

  absl::Status DescribeFunction(Rpc& /*rpc*/, v1::DescribeFunctionRequest& request,
                                v1::DescribeFunctionResponse& response) {
    ASSIGN_OR_RETURN(const FunctionLibrary library,
                     functions_.SourcesOf(ContainerOf(request), request.name()));
    const std::shared_ptr<const StoredFunction>& function = library.at(request.name());
    DescribeSignature(*function, *response.mutable_function());
    for (const std::string& callee : function->callees) {
      if (library.contains(callee)) response.add_callees(callee);
    }
    if (request.include_definition()) response.set_definition(function->definition);
    const auto prepared = functions_.Prepare(ContainerOf(request), request.name());
    StatefulOpCounts stateful_ops = prepared.ok() ? *prepared->stateful_ops : StatefulOpCounts();
    // A function that does not compile may still link.
    if (!prepared.ok() || request.view() == v1::VIEW_NODES) {
      if (const auto module = LinkFunction(*function, library, runtime_.allocator()); module.ok()) {
        stateful_ops = CountStatefulOps(*module);
        if (request.view() == v1::VIEW_NODES) ListGraphs(*module, response);
      }
    }
    response.mutable_stateful_ops()->insert(stateful_ops.begin(), stateful_ops.end());
    response.set_problem(EscapeInvalidUtf8(prepared.status().message()));
    if (!prepared.ok()) return absl::OkStatus();
    const Callable::Usage usage = prepared->callable->usage();
    DescribeUsage(usage, response);
    if (request.view() == v1::VIEW_PLAN) {
      ListPlans(usage.specializations.empty() ? prepared->callable->generic_program()
                                              : usage.specializations[0].plan->program(),
                response);
    }
    return absl::OkStatus();
  }

  absl::Status Differentiate(Rpc& /*rpc*/, v1::DifferentiateRequest& request,
                             v1::DifferentiateResponse& response) {
    const std::string_view container = ContainerOf(request);
    ASSIGN_OR_RETURN(const FunctionLibrary sources,
                     functions_.SourcesOf(container, request.function()));
    const DerivativeRequest wanted{
        .prefix = request.prefix().empty() ? request.function() : request.prefix(),
        .inputs = {request.inputs().begin(), request.inputs().end()},
        .outputs = {request.outputs().begin(), request.outputs().end()}};
    ASSIGN_OR_RETURN(const Derivatives made,
                     partita::Differentiate(*sources.at(request.function()), sources, wanted,
                                            runtime_.allocator()));
    ASSIGN_OR_RETURN(const FunctionLibrary library,
                     ImportLibraryBytes(made.library, runtime_.allocator()));
    RETURN_IF_ERROR(functions_.Register(container, library, request.replace()).status());
    DescribeSignature(*library.at(made.forward), *response.mutable_forward());
    DescribeSignature(*library.at(made.backward), *response.mutable_backward());
    DescribeSignature(*library.at(made.gradient), *response.mutable_gradient());
    return absl::OkStatus();
  }

  absl::Status DeleteFunctions(Rpc& /*rpc*/, v1::DeleteFunctionsRequest& request,
                               v1::DeleteFunctionsResponse& /*response*/) {
    const LibraryEdit edit{
        .remove = {request.names().begin(), request.names().end()},
        .remove_if_unused = {request.delete_if_unused().begin(), request.delete_if_unused().end()}};
    return functions_.Edit(ContainerOf(request), edit).status();
  }

  absl::Status Run(Rpc& rpc, v1::RunRequest& request, v1::RunResponse& response) {
    return functions_.Call(ContainerOf(request), request.function(), rpc.Context(),
                           [&](const PreparedFunction& prepared, const CallContext& context) {
                             return RunPrepared(prepared, context, *rpc.caller, request, response);
                           });
  }

  absl::Status RunInStream(Rpc& rpc, v1::RunRequest& request, v1::RunStreamResponse& response) {
    return Run(rpc, request, *response.mutable_response());
  }

  absl::Status CreateVariable(Rpc& rpc, v1::CreateVariableRequest& request,
                              v1::CreateVariableResponse& response) {
    ASSIGN_OR_RETURN(const Tensor value, Decode(request.value(), DType::kInvalid));
    ASSIGN_OR_RETURN(const bool created,
                     VariablesOf(rpc, request).Create(request.name(), value, request.if_absent()));
    response.set_created(created);
    return absl::OkStatus();
  }

  absl::Status ReadVariable(Rpc& rpc, v1::ReadVariableRequest& request,
                            v1::ReadVariableResponse& response) {
    ASSIGN_OR_RETURN(const Tensor value, VariablesOf(rpc, request).Read(request.name()));
    return EncodeValue(value, request.encoding(), *response.mutable_value());
  }

  absl::Status AssignVariable(Rpc& rpc, v1::AssignVariableRequest& request,
                              v1::AssignVariableResponse& /*response*/) {
    const auto decode = [&](DType dtype) { return Decode(request.value(), dtype); };
    return VariablesOf(rpc, request).Assign(request.name(), decode, request.reshape());
  }

  absl::Status ListVariables(Rpc& rpc, v1::ListVariablesRequest& request,
                             v1::ListVariablesResponse& response) {
    ASSIGN_OR_RETURN(const auto descriptions, VariablesOf(rpc, request).List(request.name()));
    for (const Variables::Description& description : descriptions) {
      v1::Variable& variable = *response.add_variables();
      variable.set_name(EscapeInvalidUtf8(description.name));
      variable.set_kind(description.kind);
      variable.set_dtype(static_cast<v1::DataType>(description.dtype));
      variable.mutable_shape()->Assign(description.shape.dims().begin(),
                                       description.shape.dims().end());
    }
    return absl::OkStatus();
  }

  absl::Status DeleteVariable(Rpc& rpc, v1::DeleteVariableRequest& request,
                              v1::DeleteVariableResponse& /*response*/) {
    return VariablesOf(rpc, request).Delete(request.name());
  }

  absl::Status ListDevices(Rpc& /*rpc*/, v1::ListDevicesRequest& /*request*/,
                           v1::ListDevicesResponse& response) {
    for (const Device* device : runtime_.devices().default_devices())
      DescribeDevice(*device, runtime_.devices().host_allocator(), *response.add_devices());
    return absl::OkStatus();
  }

 private:
  absl::Status RunPrepared(const PreparedFunction& prepared, CallContext context,
                           const Caller& caller, const v1::RunRequest& request,
                           v1::RunResponse& response) {
    const Resolver resolver = functions_.ResolverFor(ContainerOf(request));
    const auto decode = [&] {
      return DecodeArguments(request, *prepared.function, resolver, runtime_.allocator());
    };
    ASSIGN_OR_RETURN(const std::vector<Tensor> args, HeapGuard::Throwing(decode));
    Trace trace;
    if (request.trace()) context.trace = &trace;
    RequestId id;
    if (!request.request_id().empty()) {
      if (request.request_id().size() > kMaxRequestIdBytes)
        return InvalidArgument("a request id may have at most ", kMaxRequestIdBytes, " bytes");
      // The id includes the caller's name. Otherwise one caller could collect another's results, or
      // block its calls.
      const std::string& name = caller.name();
      id = {.log = &runtime_.native_requests(),
            .container = resolver.Container(""),
            .id = absl::StrCat(name, name.empty() ? "" : "/", request.request_id()),
            .subject = request.function()};
      context.request_id = &id;
    }
    RETURN_IF_ERROR(prepared.callable->Call(args, context, [&](std::span<const Tensor> results) {
      return EncodeResults(results, *prepared.function, request.encoding(), response);
    }));
    EncodeTrace(trace, response);
    return absl::OkStatus();
  }

  absl::StatusOr<Tensor> Decode(const v1::Tensor& message, DType expected) {
    return HeapGuard::Throwing(
        [&] { return DecodeNativeTensor(message, runtime_.allocator(), expected); });
  }

  template <typename Request>
  Variables VariablesOf(Rpc& rpc, const Request& request) {
    return {runtime_, functions_.ResolverFor(ContainerOf(request)), rpc.Context()};
  }

  Runtime& runtime_;
  FunctionRegistry& functions_;
};

}  // namespace

Service MakeNativeService(Runtime& runtime, FunctionRegistry& functions, ModelManager& models,
                          bool is_public) {
  Service service =
      ServiceBuilder("partita.v1.Partita", std::make_shared<NativeAdapter>(runtime, functions))
          .Add("RegisterFunctions", Role::kWrite, &NativeAdapter::RegisterFunctions)
          .Add("ListFunctions", Role::kCall, &NativeAdapter::ListFunctions)
          .AllowWhenOutOfMemory()
          .Add("DescribeFunction", Role::kCall, &NativeAdapter::DescribeFunction)
          .Add("DeleteFunctions", Role::kWrite, &NativeAdapter::DeleteFunctions)
          .AllowWhenOutOfMemory()
          .Add("Differentiate", Role::kWrite, &NativeAdapter::Differentiate)
          .Add("Run", Role::kCall, &NativeAdapter::Run)
          .AddStream("RunStream", Role::kCall, &NativeAdapter::RunInStream, ReportFailure)
          .Add("CreateVariable", Role::kWrite, &NativeAdapter::CreateVariable)
          .Add("ReadVariable", Role::kCall, &NativeAdapter::ReadVariable)
          .Add("AssignVariable", Role::kWrite, &NativeAdapter::AssignVariable)
          .Add("ListVariables", Role::kCall, &NativeAdapter::ListVariables)
          .AllowWhenOutOfMemory()
          .Add("DeleteVariable", Role::kWrite, &NativeAdapter::DeleteVariable)
          .AllowWhenOutOfMemory()
          .Add("ListDevices", Role::kCall, &NativeAdapter::ListDevices)
          .AllowWhenOutOfMemory()
          .Forwardable()
          .Build();
  std::ranges::move(MakeContainerMethods(runtime, functions), std::back_inserter(service));
  std::ranges::move(MakeDeployMethods(runtime, functions), std::back_inserter(service));
  std::ranges::move(MakeModelMethods(models, is_public), std::back_inserter(service));
  return service;
}

}  // namespace partita
