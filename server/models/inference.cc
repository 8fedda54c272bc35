#include "server/models/inference.h"

#include "formats/bytes.h"
#include "formats/tensor_proto.h"
#include "formats/tfrecord.h"
#include "kernels/tensor/heap_guard.h"

namespace partita {
namespace {

constexpr std::string_view kPredictMethod = "tensorflow/serving/predict";
constexpr std::string_view kClassifyMethod = "tensorflow/serving/classify";
constexpr std::string_view kRegressMethod = "tensorflow/serving/regress";

absl::StatusOr<Tensor> SerializeExamples(const serving::Input& input, Allocator& allocator) {
  const auto& examples = input.has_example_list() ? input.example_list().examples()
                                                  : input.example_list_with_context().examples();
  if (examples.empty()) return InvalidArgument("the input has no example");
  // Messages merge when they are joined, and the later feature of a name wins.
  const std::string context = input.example_list_with_context().context().SerializeAsString();
  if (context.size() > allocator.available() / examples.size())
    return ResourceExhausted("out of memory for a copy of the context in each example");
  ASSIGN_OR_RETURN(Tensor records, Tensor::Allocate(allocator, DType::kString, {examples.size()}));
  for (int i = 0; i < examples.size(); ++i)
    records.mutable_data<std::string>()[i] = context + examples[i].SerializeAsString();
  return records;
}

absl::Status RunOnExamples(const Servable& servable, const serving::ModelSpec& spec,
                           std::string_view method, const serving::Input& input,
                           const InferenceOptions& options, Inference& inference,
                           absl::FunctionRef<absl::Status(const NamedTensors&, int64_t)> sink) {
  const absl::StatusOr<const Signature*> found = servable.FindSignature(spec.signature_name());
  if (!found.ok()) return InvalidArgument(found.status().message());
  const Signature& signature = **found;
  if (options.checks_method_names && signature.method != method)
    return InvalidArgument("the signature's method is '", signature.method, "', not '", method,
                           "'");
  const bool gives = method == kRegressMethod ? signature.outputs.contains("outputs")
                                              : signature.outputs.contains("classes") ||
                                                    signature.outputs.contains("scores");
  if (signature.inputs.size() != 1 || !signature.inputs.contains("inputs") || !gives) {
    return InvalidArgument("signature '", signature.name, "' must take only 'inputs', and give ",
                           method == kRegressMethod ? "'outputs'" : "'classes' or 'scores'");
  }
  ASSIGN_OR_RETURN(const Tensor records, SerializeExamples(input, servable.allocator()));
  return servable.Run(signature, {{"inputs", records}}, {}, inference,
                      [&](const NamedTensors& outputs) { return sink(outputs, records.size()); });
}

absl::Status CheckOutput(const NamedTensors& outputs, const std::string& name, DType dtype,
                         const Shape& shape) {
  const auto found = outputs.find(name);
  if (found == outputs.end() || (found->second.dtype() == dtype && found->second.shape() == shape))
    return absl::OkStatus();
  return InvalidArgument("output '", name, "' is ", found->second.dtype(), found->second.shape(),
                         ", but must be ", dtype, shape);
}

absl::Status EncodeClasses(const NamedTensors& outputs, int64_t rows,
                           serving::ClassificationResult& result) {
  const auto labels = outputs.find("classes");
  const auto scores = outputs.find("scores");
  const Tensor& either = (scores != outputs.end() ? scores : labels)->second;
  const int64_t columns = either.rank() == 2 ? either.dim(1) : 1;
  RETURN_IF_ERROR(CheckOutput(outputs, "classes", DType::kString, {rows, columns}));
  RETURN_IF_ERROR(CheckOutput(outputs, "scores", DType::kFloat32, {rows, columns}));
  result.Clear();
  for (int64_t row = 0; row < rows; ++row) {
    serving::Classifications& classes = *result.add_classifications();
    for (int64_t i = row * columns; i < (row + 1) * columns; ++i) {
      serving::Class& item = *classes.add_classes();
      if (labels != outputs.end()) item.set_label(ToUtf8(labels->second.data<std::string>()[i]));
      if (scores != outputs.end()) item.set_score(scores->second.data<float>()[i]);
    }
  }
  return absl::OkStatus();
}

absl::Status EncodeRegressions(const NamedTensors& outputs, int64_t rows,
                               serving::RegressionResult& result) {
  const Tensor& values = outputs.at("outputs");
  RETURN_IF_ERROR(CheckOutput(outputs, "outputs", DType::kFloat32,
                              values.rank() == 2 ? Shape{rows, 1} : Shape{rows}));
  result.Clear();
  for (const float value : values.values<float>()) result.add_regressions()->set_value(value);
  return absl::OkStatus();
}

absl::Status Classify(const Servable& servable, const serving::ModelSpec& spec,
                      const serving::Input& input, const InferenceOptions& options,
                      Inference& inference, serving::ClassificationResult& result) {
  return RunOnExamples(servable, spec, kClassifyMethod, input, options, inference,
                       [&](const NamedTensors& outputs, int64_t rows) {
                         return EncodeClasses(outputs, rows, result);
                       });
}

absl::Status Regress(const Servable& servable, const serving::ModelSpec& spec,
                     const serving::Input& input, const InferenceOptions& options,
                     Inference& inference, serving::RegressionResult& result) {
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
    if (spec.name() != request.tasks(0).model_spec().name())
      return InvalidArgument("all tasks must name the same model, '", servable.name(), "'");
    const std::string_view name =
        spec.signature_name().empty() ? kDefaultSignature : spec.signature_name();
    if (!signatures.insert(name).second)
      return InvalidArgument("two tasks name signature '", name, "'");
    if (task.method_name() != kClassifyMethod && task.method_name() != kRegressMethod) {
      return Unimplemented("a task's method is '", task.method_name(), "', but must be '",
                           kClassifyMethod, "' or '", kRegressMethod, "'");
    }
  }
  return absl::OkStatus();
}

absl::Status Replay(const Servable& servable, std::string_view record,
                    const InferenceOptions& options, const Cancellation& cancellation) {
  serving::PredictionLog log;
  if (!log.ParseFromString(record)) return InvalidArgument("it is not a PredictionLog");
  Inference inference{.context = {.cancellation = &cancellation}, .is_warm_up = true};
  const auto run = [&](const auto& logged, auto response) {
    return Infer(servable, logged.request(), options, inference, response);
  };
  if (log.has_predict_log()) return run(log.predict_log(), serving::PredictResponse());
  if (log.has_classify_log()) return run(log.classify_log(), serving::ClassificationResponse());
  if (log.has_regress_log()) return run(log.regress_log(), serving::RegressionResponse());
  if (log.has_multi_inference_log())
    return run(log.multi_inference_log(), serving::MultiInferenceResponse());
  return Unimplemented("it holds no request to predict, classify or regress");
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
  ASSIGN_OR_RETURN(const Signature* signature, servable.FindSignature(name));
  const std::string& method = signature->method;
  if (options.checks_method_names && method != kPredictMethod && method != kClassifyMethod &&
      method != kRegressMethod)
    return InvalidArgument("the signature's method is '", method, "', not '", kPredictMethod, "'");
  return signature;
}

absl::Status Infer(const Servable& servable, const serving::PredictRequest& request,
                   const InferenceOptions& options, Inference& inference,
                   serving::PredictResponse& response) {
  ASSIGN_OR_RETURN(const Signature* signature,
                   FindPredictSignature(servable, request.model_spec().signature_name(), options));
  const std::set<std::string> filter(request.output_filter().begin(),
                                     request.output_filter().end());
  if (std::ssize(filter) != request.output_filter_size())
    return InvalidArgument("output_filter names an output twice");
  NamedTensors inputs;
  for (const auto& [name, proto] : request.inputs()) {
    absl::StatusOr<Tensor> tensor =
        HeapGuard::Throwing([&] { return DecodeTensor(proto, servable.allocator()); });
    RETURN_IF_ERROR(WithContext(tensor.status(), "input '", name, "'"));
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
                   const InferenceOptions& options, Inference& inference,
                   serving::ClassificationResponse& response) {
  DescribeChoice(servable, request.model_spec().signature_name(), *response.mutable_model_spec());
  return Classify(servable, request.model_spec(), request.input(), options, inference,
                  *response.mutable_result());
}

absl::Status Infer(const Servable& servable, const serving::RegressionRequest& request,
                   const InferenceOptions& options, Inference& inference,
                   serving::RegressionResponse& response) {
  DescribeChoice(servable, request.model_spec().signature_name(), *response.mutable_model_spec());
  return Regress(servable, request.model_spec(), request.input(), options, inference,
                 *response.mutable_result());
}

absl::Status Infer(const Servable& servable, const serving::MultiInferenceRequest& request,
                   const InferenceOptions& options, Inference& inference,
                   serving::MultiInferenceResponse& response) {
  RETURN_IF_ERROR(CheckTasks(servable, request));
  // One receipt or ticket cannot stand for several calls, so each waits by itself.
  inference.context.receipt = nullptr;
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
  const std::string path = servable.folder() / "assets.extra/tf_serving_warmup_requests";
  const absl::StatusOr<std::string> content = ReadWholeFile(path);
  if (!content.ok())
    return absl::IsNotFound(content.status()) ? absl::OkStatus() : content.status();
  const absl::StatusOr<std::vector<std::string_view>> records = SplitRecords(*content);
  RETURN_IF_ERROR(WithContext(records.status(), path));
  if (records->size() > kMaxRecords)
    return InvalidArgument(path, " has ", records->size(), " records, but may have ", kMaxRecords);
  for (size_t i = 0; i < records->size(); ++i) {
    for (int iteration = 0; iteration < iterations; ++iteration) {
      RETURN_IF_ERROR(WithContext(Replay(servable, (*records)[i], options, cancellation),
                                  "warm-up request ", i + 1));
    }
  }
  return absl::OkStatus();
}

}  // namespace partita
