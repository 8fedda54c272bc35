#include "client/cpp/internal/remote.h"

#include "client/cpp/internal/array_state.h"
#include "client/native/connection.h"
#include "formats/tensor/native_tensor.h"

namespace partita::client::internal {
namespace {

absl::Status Encode(const Array& array, v1::Value& message) {
  ASSIGN_OR_RETURN(const Tensor value, array.value());
  if (value.dtype() != DType::kResource)
    return EncodeNativeTensor(value, /*raw=*/true, *message.mutable_tensor());
  if (value.rank() != 0) return InvalidArgument("only one handle can be an argument");
  message.set_variable(value.scalar<ResourceHandle>().name);
  return absl::OkStatus();
}

absl::StatusOr<Array> Decode(const v1::Value& message) {
  Tensor value = Tensor::Scalar(ResourceHandle{.name = message.variable()});
  if (message.has_tensor()) {
    ASSIGN_OR_RETURN(value, DecodeNativeTensor(message.tensor(), HostAllocator::Default()));
  }
  return Array(std::move(value));
}

}  // namespace

absl::StatusOr<std::shared_ptr<Remote>> Remote::For(std::span<const Array> arrays) {
  std::shared_ptr<Remote> found;
  for (const Array& array : arrays) {
    if (array.state().resource == nullptr) continue;
    const std::shared_ptr<Remote> owner = array.state().resource->remote();
    if (owner == nullptr) return FailedPrecondition("a variable or table has outlived its Client");
    if (found != nullptr && found != owner)
      return InvalidArgument("one call cannot use the resources of two clients");
    found = owner;
  }
  return found != nullptr ? found : Current();
}

Remote::Remote(std::string address, ClientOptions options)
    : options_(std::move(options)),
      connection_(std::make_unique<Connection>(std::move(address), options_.timeout_seconds,
                                               options_.credentials)),
      unnamed_(*connection_, options_.container) {}

// Errors are ignored, since a function that is left behind can serve the next program.
Remote::~Remote() {
  if (temporary_.empty()) return;
  v1::DeleteFunctionsRequest request;
  request.set_container(options_.container);
  request.mutable_names()->Assign(temporary_.begin(), temporary_.end());
  connection_->Call<v1::DeleteFunctionsResponse>("DeleteFunctions", request).IgnoreError();
}

absl::Status Remote::Register(const Definition& definition, Registration registration) {
  v1::RegisterFunctionsRequest request;
  request.set_container(options_.container);
  request.set_library_bytes(definition.Library());
  request.set_replace(registration == Registration::kReplace);
  ASSIGN_OR_RETURN(const auto response,
                   connection_->Call<v1::RegisterFunctionsResponse>("RegisterFunctions", request));
  const std::lock_guard lock(mutex_);
  registered_[definition.name()] = definition.hash;
  if (registration == Registration::kTemporary && !response.added().empty())
    temporary_.insert(definition.name());
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Array>> Remote::Run(const Definition& definition,
                                               Registration registration,
                                               std::span<const Array> inputs) {
  std::unique_lock lock(mutex_);
  const auto known = registered_.find(definition.name());
  const bool is_registered = known != registered_.end() && known->second == definition.hash;
  lock.unlock();
  if (is_registered) {
    absl::StatusOr<std::vector<Array>> results = Run(definition.name(), inputs);
    // Someone may have deleted it. A call that fails has changed nothing, so it can be repeated.
    if (!absl::IsNotFound(results.status())) return results;
  }
  RETURN_IF_ERROR(Register(definition, registration));
  return Run(definition.name(), inputs);
}

absl::StatusOr<std::vector<Array>> Remote::Run(const std::string& function,
                                               std::span<const Array> inputs) {
  v1::RunRequest request;
  request.set_container(options_.container);
  request.set_function(function);
  request.set_encoding(v1::ENCODING_RAW);
  for (const Array& input : inputs) RETURN_IF_ERROR(Encode(input, *request.add_args()));
  ASSIGN_OR_RETURN(const auto response, connection_->Call<v1::RunResponse>("Run", request));
  std::vector<Array> results;
  for (const v1::Value& result : response.results()) {
    ASSIGN_OR_RETURN(results.emplace_back(), Decode(result));
  }
  return results;
}

absl::Status Remote::CreateVariable(const std::string& name, const Tensor& value) {
  v1::CreateVariableRequest request;
  request.set_container(options_.container);
  request.set_name(name);
  request.set_if_absent(true);
  RETURN_IF_ERROR(EncodeNativeTensor(value, /*raw=*/true, *request.mutable_value()));
  return connection_->Call<v1::CreateVariableResponse>("CreateVariable", request).status();
}

absl::StatusOr<std::optional<TensorSpec>> Remote::FindVariable(const std::string& name) {
  v1::ListVariablesRequest request;
  request.set_container(options_.container);
  request.set_name(name);
  ASSIGN_OR_RETURN(const auto response,
                   connection_->Call<v1::ListVariablesResponse>("ListVariables", request));
  for (const v1::Variable& variable : response.variables()) {
    if (variable.name() != name) continue;
    const std::optional<DType> dtype = DTypeFromNumber(variable.dtype());
    if (!dtype) return InvalidArgument("'", name, "' is a ", variable.kind());
    ASSIGN_OR_RETURN(const PartialShape shape, PartialShape::Create(variable.shape()));
    return TensorSpec(*dtype, shape);
  }
  return std::nullopt;
}

std::shared_ptr<Resource> Remote::FindNamed(const std::string& name) {
  const std::lock_guard lock(mutex_);
  const auto found = named_.find(name);
  return found == named_.end() ? nullptr : found->second;
}

void Remote::KeepNamed(const std::string& name, std::shared_ptr<Resource> resource) {
  const std::lock_guard lock(mutex_);
  named_.emplace(name, std::move(resource));
}

}  // namespace partita::client::internal
