#include "formats/io/bytes.h"
#include "formats/tensor/native_tensor.h"
#include "graph/import/import.h"
#include "server/api/native/method_groups.h"
#include "server/api/native/native_values.h"
#include "server/runtime/deployment.h"
#include "server/runtime/variables.h"
#include "tensor/heap_guard.h"

namespace partita {
namespace {

constexpr size_t kMaxUploadNameBytes = 128;
constexpr std::chrono::seconds kUploadIdleTime(30);

absl::StatusOr<DType> DecodeDType(v1::DataType number) {
  if (const std::optional<DType> dtype = DTypeFromNumber(number)) return *dtype;
  return InvalidArgument(static_cast<int>(number), " is not the number of a dtype");
}

absl::StatusOr<Deployment::Requirement> DecodeRequirement(const v1::Requirement& message) {
  Deployment::Requirement needed{.name = message.name()};
  ASSIGN_OR_RETURN(needed.dtype, DecodeDType(message.dtype()));
  if (message.has_shape()) {
    ASSIGN_OR_RETURN(needed.shape, PartialShape::Create(message.shape().sizes()));
  }
  if (message.key_dtype() != v1::DATA_TYPE_UNSPECIFIED) {
    ASSIGN_OR_RETURN(needed.key_dtype, DecodeDType(message.key_dtype()));
  }
  return needed;
}

class DeployAdapter {
 public:
  DeployAdapter(Runtime& runtime, FunctionRegistry& functions)
      : runtime_(runtime), functions_(functions), uploads_(runtime.allocator(), kUploadIdleTime) {}

  template <typename Request>
  static absl::Status Authorize(const Caller& caller, const Request& request) {
    return caller.Require(Scope::Kind::kContainer, ContainerOf(request));
  }

  absl::Status StageTensors(Rpc& rpc, v1::StageTensorsRequest& request,
                            v1::StageTensorsResponse& /*response*/) {
    if (request.upload().empty() || request.upload().size() > kMaxUploadNameBytes)
      return InvalidArgument("an upload needs a name of up to ", kMaxUploadNameBytes, " bytes");
    const Uploads::Key key = KeyOf(rpc, request);
    if (request.discard()) uploads_.Take(key);
    // This look-up loads the container on this replica, or redirects the request to its owner,
    // where Deploy will run.
    if (runtime_.cluster() != nullptr) {
      RETURN_IF_ERROR(Variables(runtime_, functions_.ResolverFor(key.container), rpc.Context())
                          .Find(key.upload)
                          .status());
    }
    if (request.discard()) return absl::OkStatus();
    // The method is offered when memory has run out only so that an upload can be discarded.
    if (!HeapGuard::Reset()) return HeapGuard::Exhausted();
    for (const v1::TensorPiece& piece : request.pieces()) {
      RETURN_IF_ERROR(WithContext(Stage(key, piece), "the value of '", piece.name(), "'"));
    }
    return absl::OkStatus();
  }

  absl::Status Deploy(Rpc& rpc, v1::DeployRequest& request, v1::DeployResponse& response) {
    Uploads::Tensors values;
    if (!request.dry_run()) values = uploads_.Take(KeyOf(rpc, request));
    ASSIGN_OR_RETURN(const Deployment deployment, Decode(request));
    ASSIGN_OR_RETURN(
        const Deployment::Outcome outcome,
        request.dry_run()
            ? PlanDeployment(runtime_, functions_, deployment, rpc.Context())
            : partita::Deploy(runtime_, functions_, deployment, std::move(values), rpc.Context()));
    EncodeChange(outcome.functions, *response.mutable_functions());
    response.mutable_uploaded()->Assign(outcome.uploaded.begin(), outcome.uploaded.end());
    if (!request.dry_run() || request.describe().empty()) return absl::OkStatus();
    return Describe(deployment, request.describe(), *response.mutable_description());
  }

 private:
  template <typename Request>
  static Uploads::Key KeyOf(const Rpc& rpc, const Request& request) {
    return {.caller = rpc.caller->name(),
            .container = std::string(ContainerOf(request)),
            .upload = request.upload()};
  }

  absl::Status Stage(const Uploads::Key& key, const v1::TensorPiece& piece) {
    ASSIGN_OR_RETURN(const Shape shape, Shape::Create(piece.shape()));
    const auto decode = [&] { return DecodeNativeTensor(piece.elements(), runtime_.allocator()); };
    ASSIGN_OR_RETURN(Tensor elements, HeapGuard::Throwing(decode));
    return uploads_.Add(key, {piece.name(), piece.is_keys()}, shape, piece.offset(),
                        std::move(elements));
  }

  absl::StatusOr<Deployment> Decode(const v1::DeployRequest& request) {
    Deployment deployment{.container = std::string(ContainerOf(request)),
                          .overwrite = request.overwrite()};
    LibraryEdit& edit = deployment.functions;
    ASSIGN_OR_RETURN(edit.put, ImportLibraryBytes(request.library_bytes(), runtime_.allocator()));
    edit.replace = request.replace();
    edit.remove_if_unused.assign(request.delete_if_unused().begin(),
                                 request.delete_if_unused().end());
    for (const v1::Requirement& message : request.resources()) {
      absl::StatusOr<Deployment::Requirement> needed = DecodeRequirement(message);
      RETURN_IF_ERROR(WithContext(needed.status(), "resource '", message.name(), "'"));
      deployment.resources.push_back(*std::move(needed));
    }
    return deployment;
  }

  absl::Status Describe(const Deployment& deployment, const std::string& name,
                        v1::DescribeFunctionResponse& response) {
    const FunctionLibrary& library = deployment.functions.put;
    if (!library.contains(name)) return InvalidArgument("the library has no function '", name, "'");
    DescribeSignature(*library.at(name), *response.mutable_function());
    const auto prepared = functions_.Compile(deployment.container, name, library);
    response.set_problem(EscapeInvalidUtf8(prepared.status().message()));
    if (prepared.ok())
      response.mutable_stateful_ops()->insert(prepared->stateful_ops->begin(),
                                              prepared->stateful_ops->end());
    return absl::OkStatus();
  }

  Runtime& runtime_;
  FunctionRegistry& functions_;
  Uploads uploads_;
};

}  // namespace

Service MakeDeployMethods(Runtime& runtime, FunctionRegistry& functions) {
  return ServiceBuilder("partita.v1.Partita", std::make_shared<DeployAdapter>(runtime, functions))
      .Add("Deploy", Role::kWrite, &DeployAdapter::Deploy)
      .Add("StageTensors", Role::kWrite, &DeployAdapter::StageTensors)
      .AllowWhenOutOfMemory()
      .Forwardable()
      .Build();
}

}  // namespace partita
