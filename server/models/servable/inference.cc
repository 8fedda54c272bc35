// Errors start with TensorFlow Serving's words, since its users' scripts match on them.

#include "server/models/servable/inference.h"

#include "formats/io/bytes.h"
#include "formats/records/tfrecord.h"
#include "formats/tensor/tensor_proto.h"
#include "server/models/servable/version_files.h"
#include "tensor/heap_guard.h"

namespace partita {
namespace {

constexpr std::string_view kPredictMethod = "tensorflow/serving/predict";
constexpr std::string_view kClassifyMethod = "tensorflow/serving/classify";
constexpr std::string_view kRegressMethod = "tensorflow/serving/regress";

absl::StatusOr<Tensor> SerializeExamples(const serving::Input& input, Allocator& allocator) {
  const auto& examples = input.has_example_list() ? input.example_list().examples()
                                                  : input.example_list_with_context().examples();
  if (examples.empty()) return InvalidArgument("Input is empty. It must have an example");
  // Serialised messages merge when they are concatenated, and the later feature of a name wins.
  const std::string context = input.example_list_with_context().context().SerializeAsString();
  if (context.size() > allocator.available() / examples.size())
    return ResourceExhausted("out of memory for a copy of the context in each example");
  ASSIGN_OR_RETURN(Tensor records, Tensor::Allocate(allocator, DType::kString, {examples.size()}));
  for (int i = 0; i < examples.size(); ++i)
    records.mutable_data<std::string>()[i] = context + examples[i].SerializeAsString();
  return records;
}

std::string_view SignatureOf(const serving::ModelSpec& spec) {
  return spec.signature_name().empty() ? kDefaultSignature : spec.signature_name();
}

absl::Status CheckPredictMethod(const Signature& signature, const InferenceOptions& options) {
  const std::string& method = signature.method;
  if (!options.checks_method_names || method == kPredictMethod || method == kClassifyMethod ||
      method == kRegressMethod)
    return absl::OkStatus();
  return Error(absl::StatusCode::kInternal,
               "Expected prediction signature method_name to be one of {", kPredictMethod, ", ",
               kClassifyMethod, ", ", kRegressMethod, "}. Was: ", method);
}

// TensorFlow reads the sizes of a shape even if it also says that its rank is unknown.
absl::StatusOr<Tensor> DecodeInputTensor(const tensorflow::TensorProto& proto,
                                         Allocator& allocator) {
  if (!proto.tensor_shape().unknown_rank())
    return HeapGuard::Throwing([&] { return DecodeTensor(proto, allocator); });
  tensorflow::TensorProto ranked = proto;
  ranked.mutable_tensor_shape()->clear_unknown_rank();
  return DecodeInputTensor(ranked, allocator);
}

// The outputs that the method reads. The signature may have others.
absl::StatusOr<std::set<std::string>> OutputsFor(std::string_view method,
                                                 const Signature& signature,
                                                 const InferenceOptions& options) {
  const bool regresses = method == kRegressMethod;
  const std::string_view kind = regresses ? "regression" : "classification";
  if (options.checks_method_names && signature.method != method) {
    return InvalidArgument("Expected ", kind, " signature method_name to be ", method,
                           ". Was: ", signature.method);
  }
  const auto refusal = [&](const auto&... start) {
    return InvalidArgument(start..., " Signature '", signature.name, "' takes ",
                           KeysOf(signature.inputs), " and gives ", KeysOf(signature.outputs),
                           ", but must take only 'inputs', and give ",
                           regresses ? "'outputs'" : "'classes' or 'scores'");
  };
  if (signature.inputs.size() != 1) return refusal("Expected one input Tensor.");
  if (!signature.inputs.contains("inputs"))
    return refusal("No ", kind, " inputs found in SignatureDef:");
  std::set<std::string> names =
      regresses ? std::set<std::string>{"outputs"} : std::set<std::string>{"classes", "scores"};
  std::erase_if(names, [&](const std::string& name) { return !signature.outputs.contains(name); });
  if (!names.empty()) return names;
  return refusal(regresses ? "No regression outputs found in SignatureDef:"
                           : "Expected classification signature outputs to contain at least one of "
                             R"("classes" or "scores".)");
}

absl::Status RunOnExamples(const Servable& servable, const serving::ModelSpec& spec,
                           std::string_view method, const serving::Input& input,
                           const InferenceOptions& options, InferenceCall& inference,
                           absl::FunctionRef<absl::Status(const NamedTensors&, int64_t)> sink) {
  const Signature* signature = servable.FindSignature(spec.signature_name()).value_or(nullptr);
  if (signature == nullptr) {
    return InvalidArgument("No signature was found with the name: ", SignatureOf(spec),
                           "; the model has ", KeysOf(servable.signatures()));
  }
  ASSIGN_OR_RETURN(const std::set<std::string> filter, OutputsFor(method, *signature, options));
  ASSIGN_OR_RETURN(const Tensor records, SerializeExamples(input, servable.allocator()));
  return servable.Run(*signature, {{"inputs", records}}, filter, inference,
                      [&](const NamedTensors& outputs) { return sink(outputs, records.size()); });
}

std::string EnumNameOf(DType dtype) { return tensorflow::DataType_Name(static_cast<int>(dtype)); }

absl::Status CheckClasses(const NamedTensors& outputs, int64_t rows) {
  for (const auto& [name, tensor] : outputs) {
    const bool is_labels = name == "classes";
    if (tensor.rank() != 2) {
      return InvalidArgument("Expected Tensor shape: [batch_size num_classes] but got ",
                             tensor.shape(), " in output '", name, "'");
    }
    if (tensor.dtype() != (is_labels ? DType::kString : DType::kFloat32)) {
      return InvalidArgument("Expected ", name, " Tensor of ", is_labels ? "DT_STRING" : "DT_FLOAT",
                             ". Got: ", EnumNameOf(tensor.dtype()));
    }
    if (tensor.dim(0) != rows) {
      return InvalidArgument("Expected ", name, " output batch size of ", rows,
                             ". Got: ", tensor.dim(0));
    }
    if (const int64_t columns = outputs.begin()->second.dim(1); tensor.dim(1) != columns) {
      return InvalidArgument("Tensors class and score should match in dim_size(1). Got ", columns,
                             " vs. ", tensor.dim(1));
    }
  }
  return absl::OkStatus();
}

absl::Status EncodeClasses(const NamedTensors& outputs, int64_t rows,
                           serving::ClassificationResult& result) {
  RETURN_IF_ERROR(CheckClasses(outputs, rows));
  const auto labels = outputs.find("classes");
  const auto scores = outputs.find("scores");
  const int64_t columns = outputs.begin()->second.dim(1);
  result.Clear();
  for (int64_t row = 0; row < rows; ++row) {
    serving::Classifications& classes = *result.add_classifications();
    for (int64_t i = row * columns; i < (row + 1) * columns; ++i) {
      serving::Class& item = *classes.add_classes();
      if (labels != outputs.end())
        item.set_label(EscapeInvalidUtf8(labels->second.data<std::string>()[i]));
      if (scores != outputs.end()) item.set_score(scores->second.data<float>()[i]);
    }
  }
  return absl::OkStatus();
}

absl::Status EncodeRegressions(const NamedTensors& outputs, int64_t rows,
                               serving::RegressionResult& result) {
  const Tensor& values = outputs.at("outputs");
  if (values.rank() != 1 && (values.rank() != 2 || values.dim(1) != 1)) {
    return InvalidArgument(
        "Expected output Tensor shape to be either [batch_size] or [batch_size, 1] but got ",
        values.shape());
  }
  if (values.dim(0) != rows) {
    return InvalidArgument("Input batch size did not match output batch size: ", rows, " vs. ",
                           values.dim(0));
  }
  if (values.dtype() != DType::kFloat32)
    return InvalidArgument("Expected output Tensor of DT_FLOAT.  Got: ",
                           EnumNameOf(values.dtype()));
  result.Clear();
  for (const float value : values.values<float>()) result.add_regressions()->set_value(value);
  return absl::OkStatus();
}

absl::Status Classify(const Servable& servable, const serving::ModelSpec& spec,
                      const serving::Input& input, const InferenceOptions& options,
                      InferenceCall& inference, serving::ClassificationResult& result) {
  return RunOnExamples(servable, spec, kClassifyMethod, input, options, inference,
                       [&](const NamedTensors& outputs, int64_t rows) {
                         return EncodeClasses(outputs, rows, result);
                       });
}

absl::Status Regress(const Servable& servable, const serving::ModelSpec& spec,
                     const serving::Input& input, const InferenceOptions& options,
                     InferenceCall& inference, serving::RegressionResult& result) {
  return RunOnExamples(servable, spec, kRegressMethod, input, options, inference,
                       [&](const NamedTensors& outputs, int64_t rows) {
                         return EncodeRegressions(outputs, rows, result);
                       });
}

absl::Status CheckTasks(const Servable& servable, const serving::MultiInferenceRequest& request) {
  if (request.tasks().empty()) return InvalidArgument("the request has no task");
  std::set<std::string_view> signatures;
  for (const serving::InferenceTask& task : request.tasks()) {
    const serving::ModelSpec& spec = task.model_spec();
    if (spec.name() != request.tasks(0).model_spec().name()) {
      return InvalidArgument(
          spec.name().empty()
              ? "Found ModelSpec with an empty model name."
              : "All ModelSpecs in a MultiInferenceRequest must access the same model name.");
    }
    const std::string_view name = SignatureOf(spec);
    if (!signatures.insert(name).second)
      return InvalidArgument("Duplicate evaluation of signature: ", name);
    if (!servable.signatures().contains(name)) {
      return InvalidArgument("Requested signature not found in model graph: ", name,
                             "; the model has ", KeysOf(servable.signatures()));
    }
    if (task.method_name() != kClassifyMethod && task.method_name() != kRegressMethod) {
      return Unimplemented("Unsupported signature method_name: ", task.method_name(),
                           "; it must be '", kClassifyMethod, "' or '", kRegressMethod, "'");
    }
  }
  return absl::OkStatus();
}

absl::Status Replay(const Servable& servable, std::string_view record,
                    const InferenceOptions& options, const Cancellation& cancellation) {
  serving::PredictionLog log;
  if (!log.ParseFromString(record)) return InvalidArgument("it is not a PredictionLog");
  InferenceCall inference{.context = {.cancellation = &cancellation}, .is_warm_up = true};
  const auto run = [&](const auto& logged, auto response) {
    return Infer(servable, logged.request(), options, inference, response);
  };
  if (log.has_predict_log()) return run(log.predict_log(), serving::PredictResponse());
  if (log.has_classify_log()) return run(log.classify_log(), serving::ClassificationResponse());
  if (log.has_regress_log()) return run(log.regress_log(), serving::RegressionResponse());
  if (log.has_multi_inference_log())
    return run(log.multi_inference_log(), serving::MultiInferenceResponse());
  if (log.log_type_case() == serving::PredictionLog::LOG_TYPE_NOT_SET) return absl::OkStatus();
  return Unimplemented("Unsupported log_type for warmup: ", static_cast<int>(log.log_type_case()),
                       "; it holds no request to predict, classify or regress");
}

}  // namespace

void DescribeChoice(const Servable& servable, std::string_view signature,
                    serving::ModelSpec& spec) {
  spec.set_name(servable.name());
  spec.mutable_version()->set_value(servable.version());
  spec.set_signature_name(signature.empty() ? kDefaultSignature : signature);
}

absl::StatusOr<const Signature*> FindPredictSignature(const Servable& servable,
                                                      std::string_view name,
                                                      const InferenceOptions& options) {
  const Signature* signature = servable.FindSignature(name).value_or(nullptr);
  if (signature == nullptr) {
    return InvalidArgument("Serving signature name: \"", name.empty() ? kDefaultSignature : name,
                           "\" not found in signature def; the model has ",
                           KeysOf(servable.signatures()));
  }
  RETURN_IF_ERROR(CheckPredictMethod(*signature, options));
  RETURN_IF_ERROR(CannotRun(*signature, signature->problem));
  return signature;
}

absl::Status Infer(const Servable& servable, const serving::PredictRequest& request,
                   const InferenceOptions& options, InferenceCall& inference,
                   serving::PredictResponse& response) {
  ASSIGN_OR_RETURN(const Signature* signature,
                   servable.FindSignature(request.model_spec().signature_name()));
  RETURN_IF_ERROR(CheckPredictMethod(*signature, options));
  std::set<std::string> filter;
  for (const std::string& name : request.output_filter()) {
    if (!filter.insert(name).second)
      return InvalidArgument("duplicate output tensor alias: ", name,
                             "; output_filter has it twice");
  }
  NamedTensors inputs;
  for (const auto& [name, proto] : request.inputs()) {
    absl::StatusOr<Tensor> tensor = DecodeInputTensor(proto, servable.allocator());
    RETURN_IF_ERROR(WithContext(tensor.status(), "tensor parsing error: ", name));
    inputs.emplace(name, *std::move(tensor));
  }
  DescribeChoice(servable, signature->name, *response.mutable_model_spec());
  const auto encode = options.replies_with_tensor_content ? EncodeTensor : EncodeTypedTensor;
  return servable.Run(
      *signature, inputs, filter, inference, [&](const NamedTensors& outputs) -> absl::Status {
        response.clear_outputs();
        for (const auto& [name, tensor] : outputs) {
          // Repeated fields count their elements in an int.
          if (tensor.size() > std::numeric_limits<int32_t>::max() / 4)
            return ResourceExhausted("output '", name, "' is too large for a reply");
          RETURN_IF_ERROR(WithContext(encode(tensor, (*response.mutable_outputs())[name]),
                                      "output '", name, "'"));
        }
        return absl::OkStatus();
      });
}

absl::Status Infer(const Servable& servable, const serving::ClassificationRequest& request,
                   const InferenceOptions& options, InferenceCall& inference,
                   serving::ClassificationResponse& response) {
  DescribeChoice(servable, request.model_spec().signature_name(), *response.mutable_model_spec());
  return Classify(servable, request.model_spec(), request.input(), options, inference,
                  *response.mutable_result());
}

absl::Status Infer(const Servable& servable, const serving::RegressionRequest& request,
                   const InferenceOptions& options, InferenceCall& inference,
                   serving::RegressionResponse& response) {
  DescribeChoice(servable, request.model_spec().signature_name(), *response.mutable_model_spec());
  return Regress(servable, request.model_spec(), request.input(), options, inference,
                 *response.mutable_result());
}

absl::Status Infer(const Servable& servable, const serving::MultiInferenceRequest& request,
                   const InferenceOptions& options, InferenceCall& inference,
                   serving::MultiInferenceResponse& response) {
  RETURN_IF_ERROR(CheckTasks(servable, request));
  // One PendingFlush or one paused batch slot cannot stand for several calls, so each call blocks.
  inference.context.pending_flush = nullptr;
  inference.batching.may_pause = false;
  for (const serving::InferenceTask& task : request.tasks()) {
    const serving::ModelSpec& spec = task.model_spec();
    serving::InferenceResult& result = *response.add_results();
    DescribeChoice(servable, spec.signature_name(), *result.mutable_model_spec());
    RETURN_IF_ERROR(task.method_name() == kClassifyMethod
                        ? Classify(servable, spec, request.input(), options, inference,
                                   *result.mutable_classification_result())
                        : Regress(servable, spec, request.input(), options, inference,
                                  *result.mutable_regression_result()));
  }
  return absl::OkStatus();
}

absl::Status WarmUp(const Servable& servable, int iterations, const InferenceOptions& options,
                    const Cancellation& cancellation) {
  constexpr size_t kMaxRecords = 1000;
  const std::string path = servable.folder() / kWarmUpFile;
  const absl::StatusOr<std::string> content = ReadWholeFile(path);
  if (!content.ok())
    return absl::IsNotFound(content.status()) ? absl::OkStatus() : content.status();
  const absl::StatusOr<std::vector<std::string_view>> records = SplitRecords(*content);
  if (!records.ok()) {
    return Error(records.status().code(), path, ": ", records.status().message(),
                 ". Please verify your warmup data is in TFRecord format.");
  }
  if (records->size() > kMaxRecords) {
    return InvalidArgument("Number of warmup records exceeds the maximum (", kMaxRecords, ") at ",
                           path, ", which has ", records->size());
  }
  for (size_t i = 0; i < records->size(); ++i) {
    for (int iteration = 0; iteration < iterations; ++iteration) {
      RETURN_IF_ERROR(WithContext(Replay(servable, (*records)[i], options, cancellation),
                                  "warm-up request ", i + 1));
    }
  }
  return absl::OkStatus();
}

}  // namespace partita
