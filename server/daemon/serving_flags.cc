#include "server/daemon/serving_flags.h"

#include "absl/flags/reflection.h"
#include "absl/strings/str_split.h"
#include "server/daemon/flags.h"
#include "server/device/machine.h"
#include "server/models/servable/batching_config.h"
#include "serving/config.pb.h"

ABSL_FLAG(std::optional<int>, port, std::nullopt,
          "Offers the serving APIs, and only those, on this port of all interfaces. --listen and "
          "--data_dir then have no default. 0: no port.");
ABSL_FLAG(std::string, grpc_socket_path, "", "The same on a Unix socket.");
ABSL_FLAG(std::string, ssl_config_file, "",
          "An SSLConfig as text, for those two, and for --listen if there is no --port.");
ABSL_FLAG(std::string, grpc_channel_arguments, "", "NAME=VALUE,... for the same.");
ABSL_FLAG(int, rest_api_port, 0,
          "Port of the REST API, the metrics and the status page, on all interfaces with --port "
          "and else on --listen's host. 0: none.");
ABSL_FLAG(int, rest_api_timeout_in_ms, 30'000, "How long a REST call may take. 0: no limit.");
ABSL_FLAG(int, rest_api_max_body_mb, 128, "MiB that a REST request may have.");
ABSL_FLAG(bool, rest_api_enable_cors_support, false, "Let pages of any origin use the REST API.");
ABSL_FLAG(std::string, monitoring_config_file, "",
          "A MonitoringConfig as text, to offer the metrics at its path too.");
ABSL_FLAG(std::string, model_name, "default", "The name of the model in --model_base_path.");
ABSL_FLAG(std::string, model_base_path, "", "A folder that has one for each version of a model.");
ABSL_FLAG(std::string, model_config_file, "",
          "A ModelServerConfig as text, in place of those two.");
ABSL_FLAG(int, model_config_file_poll_wait_seconds, 0, "How often that file is read. 0: once.");
ABSL_FLAG(int, file_system_poll_wait_seconds, 1, "How often to look for versions. 0: once.");
ABSL_FLAG(std::vector<std::string>, durable_models, {},
          "Models whose versions keep, across restarts, what their signatures write.");
ABSL_FLAG(bool, allow_version_labels_for_unavailable_models, false,
          "Let a new label name a version that is not available.");
ABSL_FLAG(std::vector<std::string>, saved_model_tags, {"serve"}, "The tags of the graph to load.");
ABSL_FLAG(int, num_load_threads, 0, "How many models load at once.");
ABSL_FLAG(
    int, max_num_load_retries, 5,
    "How often a refused version is tried again while its files stay the same. Negative: always.");
ABSL_FLAG(int64_t, load_retry_interval_micros, 60'000'000, "The time between those tries.");
ABSL_FLAG(bool, enable_model_warmup, true, "Run a version's warm-up requests before it is ready.");
ABSL_FLAG(int, num_request_iterations_for_warmup, 0, "How often each of them is run. 0: once.");
ABSL_FLAG(bool, enable_batching, false, "Run requests together, where that changes no answer.");
ABSL_FLAG(std::string, batching_parameters_file, "", "BatchingParameters as text.");
ABSL_FLAG(bool, enable_per_model_batching_parameters, false,
          "Read each version's batching_params.pbtxt.");
ABSL_FLAG(bool, enable_serialization_as_tensor_content, false,
          "Reply with tensor_content, rather than fields such as float_val.");
ABSL_FLAG(bool, enable_signature_method_name_check, false, "Refuse a signature of another method.");
ABSL_FLAG(int, tensorflow_intra_op_parallelism, 0, "As --threads.");
ABSL_FLAG(int, tensorflow_inter_op_parallelism, 0,
          "How many calls start at once. 0: one for each core.");
ABSL_FLAG(int, tensorflow_session_parallelism, 0, "The default of both.");
ABSL_FLAG(bool, use_alts_credentials, false, "Refused.");

// The daemon does these things by itself.
ABSL_FLAG(int, grpc_max_threads, 0, "No effect.");
ABSL_FLAG(int, rest_api_num_threads, 0, "No effect.");
ABSL_FLAG(int, num_unload_threads, 0, "No effect.");
ABSL_FLAG(bool, enable_grpc_healthcheck_service, true, "No effect: the service is always offered.");

// WarnOfIgnoredFlags recognizes these flags by their help text.
constexpr char kIgnored[] = "Ignored, with a warning.";
ABSL_FLAG(double, per_process_gpu_memory_fraction, 0, kIgnored);
ABSL_FLAG(bool, flush_filesystem_caches, true, kIgnored);
ABSL_FLAG(std::string, platform_config_file, "", kIgnored);
ABSL_FLAG(std::string, tensorflow_session_config_file, "", kIgnored);
ABSL_FLAG(bool, remove_unused_fields_from_bundle_metagraph, true, kIgnored);
ABSL_FLAG(bool, prefer_tflite_model, false, kIgnored);
ABSL_FLAG(int, num_tflite_pools, 0, kIgnored);
ABSL_FLAG(int, num_tflite_interpreters_per_pool, 1, kIgnored);
ABSL_FLAG(bool, xla_cpu_compilation_enabled, false, kIgnored);
ABSL_FLAG(bool, xla_gpu_compilation_enabled, false, kIgnored);
ABSL_FLAG(bool, enable_profiler, true, kIgnored);
ABSL_FLAG(std::string, thread_pool_factory_config_file, "", kIgnored);
ABSL_FLAG(std::string, mixed_precision, "", kIgnored);
ABSL_FLAG(bool, skip_initialize_tpu, false, kIgnored);

namespace partita {
namespace {

constexpr int kMaxPort = 65535;
constexpr int kMaxThreads = 1024;

void WarnOfIgnoredFlags(const Warn& warn) {
  for (const auto& [name, flag] : absl::GetAllFlags()) {
    if (flag->Help() == kIgnored && flag->CurrentValue() != flag->DefaultValue())
      warn(absl::StrCat("--", name, " is ignored"));
  }
}

absl::Status ReadLoading(const Warn& warn, ServingOptions& options) {
  const std::vector<std::string> tags = absl::GetFlag(FLAGS_saved_model_tags);
  if (!tags.empty()) options.loading.tags = {tags.begin(), tags.end()};
  options.inference = {
      .replies_with_tensor_content = absl::GetFlag(FLAGS_enable_serialization_as_tensor_content),
      .checks_method_names = absl::GetFlag(FLAGS_enable_signature_method_name_check)};
  const int iterations = std::max(absl::GetFlag(FLAGS_num_request_iterations_for_warmup), 1);
  options.warm_up_iterations = absl::GetFlag(FLAGS_enable_model_warmup) ? iterations : 0;
  options.retries.max_retries = absl::GetFlag(FLAGS_max_num_load_retries);
  options.retries.interval = std::chrono::microseconds(
      std::clamp<int64_t>(absl::GetFlag(FLAGS_load_retry_interval_micros), 0, int64_t{1} << 50));
  options.allows_labels_of_unavailable_versions =
      absl::GetFlag(FLAGS_allow_version_labels_for_unavailable_models);
  options.warn = warn;

  const std::string file = absl::GetFlag(FLAGS_batching_parameters_file);
  options.loading.reads_batching_files = absl::GetFlag(FLAGS_enable_per_model_batching_parameters);
  if (!absl::GetFlag(FLAGS_enable_batching)) {
    if (file.empty()) return absl::OkStatus();
    constexpr char kProblem[] = "--batching_parameters_file needs --enable_batching";
    // With --platform_config_file, TensorFlow Serving looks at neither flag.
    if (absl::GetFlag(FLAGS_platform_config_file).empty()) return InvalidArgument(kProblem);
    warn(absl::StrCat(kProblem, ", and is ignored"));
    return absl::OkStatus();
  }
  // One batch keeps about four cores busy.
  options.loading.batching = {.max_running_batches = std::max(ReadMachineLimits().cpus / 4, 1)};
  if (file.empty()) return absl::OkStatus();
  const BatchingPart part =
      options.loading.reads_batching_files ? BatchingPart::kThreads : BatchingPart::kAll;
  ASSIGN_OR_RETURN(options.loading.batching,
                   ReadBatchingFile(file, *options.loading.batching, warn, part));
  return absl::OkStatus();
}

absl::Status ReadModels(const Warn& warn, ModelManager::Options& options) {
  RETURN_IF_ERROR(ReadLoading(warn, options.serving));
  options.config_file = absl::GetFlag(FLAGS_model_config_file);
  ModelConfig model{.name = absl::GetFlag(FLAGS_model_name),
                    .base_path = absl::GetFlag(FLAGS_model_base_path)};
  if (!model.base_path.empty()) {
    const absl::Status status = CheckModelConfig(model);
    if (options.config_file.empty()) RETURN_IF_ERROR(WithContext(status, "--model_base_path"));
    if (status.ok()) options.models.push_back(std::move(model));
  }
  const std::vector<std::string> durable = absl::GetFlag(FLAGS_durable_models);
  options.durable_models = {durable.begin(), durable.end()};
  options.folder_poll = std::chrono::seconds(absl::GetFlag(FLAGS_file_system_poll_wait_seconds));
  options.config_poll =
      std::chrono::seconds(absl::GetFlag(FLAGS_model_config_file_poll_wait_seconds));
  options.load_threads = std::clamp(absl::GetFlag(FLAGS_num_load_threads), 0, kMaxThreads);
  return absl::OkStatus();
}

absl::Status ReadGrpc(ServingConfig& config) {
  config.port = absl::GetFlag(FLAGS_port);
  if (const int port = config.port.value_or(0); port < 0 || port > kMaxPort)
    return InvalidArgument("--port is ", port, ", but must be from 0 to ", kMaxPort);
  config.socket_path = absl::GetFlag(FLAGS_grpc_socket_path);
  GrpcPortOptions& grpc = config.grpc;
  const std::string arguments = absl::GetFlag(FLAGS_grpc_channel_arguments);
  for (const std::string_view argument : absl::StrSplit(arguments, ',', absl::SkipEmpty())) {
    if (argument.find('=') == std::string_view::npos)
      return InvalidArgument("--grpc_channel_arguments has '", argument,
                             "', which is not NAME=VALUE");
    grpc.channel_arguments.push_back(absl::StrSplit(argument, absl::MaxSplits('=', 1)));
  }
  const std::string file = absl::GetFlag(FLAGS_ssl_config_file);
  if (file.empty()) return absl::OkStatus();
  serving::SSLConfig ssl;
  RETURN_IF_ERROR(ReadConfigFile(file, ssl));
  if (ssl.client_verify() && ssl.custom_ca().empty())
    return InvalidArgument(file, ": client_verify needs a certificate in custom_ca");
  const auto tls = std::make_shared<Tls>();
  grpc.tls = tls;
  return WithContext(
      tls->SetKeys({.key = ssl.server_key(),
                    .certificates = ssl.server_cert(),
                    .client_authorities = ssl.client_verify() ? ssl.custom_ca() : ""}),
      file);
}

absl::Status ReadRest(const Warn& warn, ServingConfig& config) {
  ASSIGN_OR_RETURN(config.rest_port, FlagInRange(FLAGS_rest_api_port, 0, kMaxPort));
  ASSIGN_OR_RETURN(const int mebibytes, FlagInRange(FLAGS_rest_api_max_body_mb, 1, 2047));
  config.rest = {.timeout = std::chrono::milliseconds(absl::GetFlag(FLAGS_rest_api_timeout_in_ms)),
                 .max_body_bytes = static_cast<uint64_t>(mebibytes) << 20,
                 .allows_any_origin = absl::GetFlag(FLAGS_rest_api_enable_cors_support)};
  const std::string file = absl::GetFlag(FLAGS_monitoring_config_file);
  if (file.empty()) return absl::OkStatus();
  if (config.rest_port == 0) {
    warn("--monitoring_config_file needs --rest_api_port, and is ignored");
    return absl::OkStatus();
  }
  serving::MonitoringConfig monitoring;
  RETURN_IF_ERROR(ReadConfigFile(file, monitoring));
  const std::string& path = monitoring.prometheus_config().path();
  if (monitoring.prometheus_config().enable())
    config.metrics_path = path.empty() ? "/monitoring/prometheus/metrics" : path;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ServingConfig> ReadServingFlags(const Warn& warn) {
  if (absl::GetFlag(FLAGS_use_alts_credentials))
    return Unimplemented("--use_alts_credentials is not supported; use --ssl_config_file");
  WarnOfIgnoredFlags(warn);
  ServingConfig config;
  RETURN_IF_ERROR(ReadModels(warn, config.models));
  RETURN_IF_ERROR(ReadGrpc(config));
  RETURN_IF_ERROR(ReadRest(warn, config));
  const auto parallelism = [](const absl::Flag<int>& flag) {
    const int own = absl::GetFlag(flag);
    return std::clamp(own > 0 ? own : absl::GetFlag(FLAGS_tensorflow_session_parallelism), 0,
                      kMaxThreads);
  };
  config.threads = parallelism(FLAGS_tensorflow_intra_op_parallelism);
  config.cores = parallelism(FLAGS_tensorflow_inter_op_parallelism);
  return config;
}

bool IsServingFlag(const absl::CommandLineFlag& flag) {
  return flag.Filename() == absl::GetFlagReflectionHandle(FLAGS_port).Filename();
}

}  // namespace partita
