// tensorflow.rpc.RpcService, whose methods are the native containers' functions.

#include "eager/rpc.pb.h"
#include "formats/io/bytes.h"
#include "formats/tensor/tensor_proto.h"
#include "server/api/eager/eager_services.h"
#include "server/api/reply_size.h"
#include "server/api/tensorflow_values.h"

namespace partita {
namespace {

namespace wire = tensorflow::rpc;

constexpr std::string_view kDefaultContainer = "default";

// A method's name, which is FUNCTION or CONTAINER/FUNCTION.
struct Address {
  explicit Address(std::string_view method) {
    const size_t slash = method.rfind('/');
    container = slash == std::string_view::npos ? kDefaultContainer : method.substr(0, slash);
    function = method.substr(slash + 1);
  }

  std::string_view container;
  std::string_view function;
};

// Whether the client passes this input. It passes all but the variables that have a default, and
// passes a variable by name.
bool IsGiven(const StoredFunction& function, size_t input) {
  return function.signature.inputs[input].type != DType::kResource ||
         function.input_hints[input].default_variable.empty();
}

void DescribeTensor(const ArgDef& arg, const PartialShape& shape, wire::Structure& structure) {
  wire::Structure::TensorSpec& spec = *structure.mutable_tensor_spec_value();
  const bool is_name = arg.type == DType::kResource;
  spec.set_name(arg.name);
  spec.set_dtype(static_cast<tensorflow::DataType>(is_name ? DType::kString : arg.type));
  is_name ? EncodeShape({}, *spec.mutable_shape())
          : EncodePartialShape(shape, *spec.mutable_shape());
}

void DescribeMethod(const StoredFunction& function, wire::RegisteredMethod& method) {
  const OpDef& signature = function.signature;
  wire::Structure::Tuple& inputs = *method.mutable_input_specs()->mutable_tuple_value();
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    if (IsGiven(function, i))
      DescribeTensor(signature.inputs[i], function.input_hints[i].shape, *inputs.add_values());
  }
  wire::Structure& outputs = *method.mutable_output_specs();
  outputs.mutable_none_value();
  for (const ArgDef& output : signature.outputs)
    DescribeTensor(
        output, {},
        signature.outputs.size() == 1 ? outputs : *outputs.mutable_tuple_value()->add_values());
}

// The client reads every method that is listed, and fails on one with a dtype that it does not
// know.
bool CanBeCalled(const StoredFunction& function) {
  const auto is_unfit = [](const ArgDef& arg) {
    return arg.type == DType::kInvalid || arg.type == DType::kVariant;
  };
  const auto is_handle = [](const ArgDef& arg) { return arg.type == DType::kResource; };
  const OpDef& signature = function.signature;
  return function.signature_status.ok() && signature.attrs.empty() &&
         std::ranges::none_of(signature.inputs, is_unfit) &&
         std::ranges::none_of(signature.outputs, is_unfit) &&
         std::ranges::none_of(signature.outputs, is_handle);
}

class FunctionRpcAdapter {
 public:
  FunctionRpcAdapter(Runtime& runtime, FunctionRegistry& functions)
      : runtime_(runtime), functions_(functions) {}

  static absl::Status Authorize(const Caller& caller, const wire::CallRequest& request) {
    return caller.Require(Scope::Kind::kContainer, Address(request.method()).container);
  }
  // The list leaves out what the caller may not see.
  static absl::Status Authorize(const Caller& /*caller*/, const wire::ListRequest& /*any*/) {
    return absl::OkStatus();
  }

  absl::Status List(Rpc& rpc, wire::ListRequest& /*request*/, wire::ListResponse& response) {
    for (const auto& [container, count] : functions_.FunctionCounts()) {
      if (!rpc.caller->Covers(Scope::Kind::kContainer, container)) continue;
      for (const auto& [name, function] : functions_.List(container)) {
        if (!CanBeCalled(*function) || name.find('/') != std::string::npos) continue;
        wire::RegisteredMethod& method = *response.add_registered_methods();
        method.set_method(EscapeInvalidUtf8(
            container == kDefaultContainer ? name : absl::StrCat(container, "/", name)));
        DescribeMethod(*function, method);
      }
    }
    return absl::OkStatus();
  }

  absl::Status Call(Rpc& rpc, wire::CallRequest& request, wire::CallResponse& response) {
    const Address address(request.method());
    return functions_.Call(address.container, address.function, rpc.Context(),
                           [&](const PreparedFunction& prepared, const CallContext& context) {
                             return CallPrepared(prepared, context, request, response);
                           });
  }

 private:
  absl::Status CallPrepared(const PreparedFunction& prepared, const CallContext& context,
                            const wire::CallRequest& request, wire::CallResponse& response) {
    const Address address(request.method());
    if (!CanBeCalled(*prepared.function))
      return InvalidArgument("function '", address.function,
                             "' takes or gives what cannot be sent");
    ASSIGN_OR_RETURN(
        const std::vector<Tensor> args,
        DecodeArguments(request, *prepared.function, functions_.ResolverFor(address.container)));
    return prepared.callable->Call(
        args, context, [&](std::span<const Tensor> results) -> absl::Status {
          RETURN_IF_ERROR(CheckReplySize(results));
          response.clear_output_tensors();
          for (const Tensor& result : results)
            RETURN_IF_ERROR(EncodeTensor(result, *response.add_output_tensors()));
          return absl::OkStatus();
        });
  }

  absl::StatusOr<std::vector<Tensor>> DecodeArguments(const wire::CallRequest& request,
                                                      const StoredFunction& function,
                                                      const Resolver& resolver) {
    std::vector<Tensor> args;
    int next = 0;
    for (const ArgDef& input : function.signature.inputs) {
      if (!IsGiven(function, args.size())) {
        args.push_back(Tensor::Scalar(
            resolver.Handle("", function.input_hints[args.size()].default_variable)));
        continue;
      }
      if (next == request.input_tensors_size())
        return InvalidArgument("argument '", input.name, "' is missing");
      ASSIGN_OR_RETURN(const Tensor arg, DecodeFeed(request.input_tensors(next++), runtime_));
      const bool is_name = input.type == DType::kResource;
      if (is_name && (arg.dtype() != DType::kString || arg.rank() != 0))
        return InvalidArgument("argument '", input.name, "' must be the name of a variable");
      if (!is_name && arg.dtype() != input.type)
        return InvalidArgument("argument '", input.name, "' is ", arg.dtype(), ", but must be ",
                               input.type);
      args.push_back(is_name ? Tensor::Scalar(resolver.Handle("", arg.scalar<std::string>()))
                             : arg);
    }
    if (next < request.input_tensors_size())
      return InvalidArgument("function '", function.name(), "' takes ", next, " arguments, not ",
                             request.input_tensors_size());
    return args;
  }

  Runtime& runtime_;
  FunctionRegistry& functions_;
};

}  // namespace

Service MakeFunctionRpcService(Runtime& runtime, FunctionRegistry& functions) {
  return ServiceBuilder("tensorflow.rpc.RpcService",
                        std::make_shared<FunctionRpcAdapter>(runtime, functions))
      .Add("Call", Role::kCall, &FunctionRpcAdapter::Call)
      .Add("List", Role::kCall, &FunctionRpcAdapter::List)
      .AllowWhenOutOfMemory()
      .Forwardable()
      .Build();
}

}  // namespace partita
