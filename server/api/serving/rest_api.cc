#include "server/api/serving/rest_api.h"

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "formats/io/bytes.h"
#include "google/protobuf/json/json.h"
#include "re2/re2.h"
#include "server/api/serving/json/requests.h"
#include "server/api/serving/json/writer.h"
#include "server/rpc/status_message.h"
#include "tensor/heap_guard.h"

namespace partita {
namespace {

int HttpCodeOf(absl::StatusCode code) {
  using enum absl::StatusCode;
  switch (code) {
    case kInvalidArgument:
    case kFailedPrecondition:
    case kOutOfRange:
      return 400;
    case kUnauthenticated:
      return 401;
    case kPermissionDenied:
      return 403;
    case kNotFound:
      return 404;
    case kAlreadyExists:
    case kAborted:
      return 409;
    case kResourceExhausted:
      return 429;
    case kCancelled:
      return 499;
    case kUnimplemented:
      return 501;
    case kUnavailable:
      return 503;
    case kDeadlineExceeded:
      return 504;
    default:
      return 500;
  }
}

std::string PercentDecoded(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    std::string byte;
    const bool is_escape = text[i] == '%' && i + 2 < text.size() &&
                           absl::HexStringToBytes(text.substr(i + 1, 2), &byte);
    plain += is_escape ? byte[0] : text[i];
    i += is_escape ? 2 : 0;
  }
  return plain;
}

absl::StatusOr<std::string> ToJson(const google::protobuf::Message& message) {
  std::string json;
  RETURN_IF_ERROR(google::protobuf::json::MessageToJsonString(
      message, &json,
      {.always_print_fields_with_no_presence = true, .preserve_proto_field_names = true}));
  return json;
}

absl::StatusOr<JsonRequest> ParseRequest(std::string_view body) {
  return HeapGuard::Throwing([&] { return JsonRequest::Parse(body); });
}

class RestAdapter {
 public:
  explicit RestAdapter(const ServingApi& api) : api_(api) {}

  absl::Status Handle(Rpc& rpc, const HttpRequest& request, HttpResponse& response) const {
    if (!absl::StartsWithIgnoreCase(request.path, "/v1/"))
      return NotFound("there is no route ", request.method, " ", request.path);
    if (request.method == "GET" && RE2::FullMatch(request.path, list_route_)) {
      ASSIGN_OR_RETURN(response.body, ListModels(*rpc.caller));
      return absl::OkStatus();
    }
    std::string name;
    std::string version;
    std::string label;
    std::string verb;
    const bool is_known = RE2::FullMatch(request.path, route_, &name, &version, &label, &verb);
    if (!is_known || request.method != (verb.starts_with(':') ? "POST" : "GET"))
      return InvalidArgument("Malformed request: ", request.method, " ", request.path);
    serving::ModelSpec spec;
    spec.set_name(PercentDecoded(name));
    if (!label.empty()) spec.set_version_label(PercentDecoded(label));
    if (int64_t number = 0; !version.empty()) {
      if (!absl::SimpleAtoi(version, &number))
        return InvalidArgument("Failed to convert version: ", version, " is too large");
      spec.mutable_version()->set_value(number);
    }
    ASSIGN_OR_RETURN(response.body, Route(rpc, spec, absl::AsciiStrToLower(verb), request.body));
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<std::string> Route(Rpc& rpc, const serving::ModelSpec& spec, std::string_view verb,
                                    std::string_view body) const {
    if (verb == ":predict") return Predict(rpc, spec, body);
    if (verb == ":classify")
      return OnExamples<serving::ClassificationRequest, serving::ClassificationResponse>(
          rpc, spec, "Classify", body);
    if (verb == ":regress")
      return OnExamples<serving::RegressionRequest, serving::RegressionResponse>(rpc, spec,
                                                                                 "Regress", body);
    if (verb == "/metadata") return Metadata(*rpc.caller, spec);
    serving::GetModelStatusResponse status;
    RETURN_IF_ERROR(api_.GetStatus(*rpc.caller, spec, status));
    return ToJson(status);
  }

  absl::StatusOr<std::string> ListModels(const Caller& caller) const {
    std::string json = R"({"models":[)";
    for (const ServedModel::Report& model : api_.models().Describe()) {
      if (!caller.Covers(Scope::Kind::kModel, model.config.name)) continue;
      serving::ModelSpec spec;
      spec.set_name(model.config.name);
      serving::GetModelStatusResponse status;
      // A model that has no version is listed too.
      const absl::Status found = api_.GetStatus(caller, spec, status);
      if (!absl::IsNotFound(found)) RETURN_IF_ERROR(found);
      ASSIGN_OR_RETURN(const std::string status_json, ToJson(status));
      json += json.ends_with('[') ? R"({"name":)" : R"(,{"name":)";
      AppendJsonText(EscapeInvalidUtf8(spec.name()), json);
      absl::StrAppend(&json, ",", std::string_view(status_json).substr(1));
    }
    return json + "]}";
  }

  absl::StatusOr<std::string> Metadata(const Caller& caller, const serving::ModelSpec& spec) const {
    ASSIGN_OR_RETURN(const ModelMetadata metadata, api_.GetMetadata(caller, spec));
    ASSIGN_OR_RETURN(const std::string chosen, ToJson(metadata.chosen));
    ASSIGN_OR_RETURN(std::string fields, ToJson(metadata.signatures));
    if (!metadata.problems.fields().empty()) {
      ASSIGN_OR_RETURN(const std::string problems, ToJson(metadata.problems));
      absl::StrAppend(&fields, ",\"", ModelMetadata::kProblemsField, "\":", problems);
    }
    return absl::StrCat(R"({"model_spec":)", chosen, R"(,"metadata":{"signature_def":)", fields,
                        "}}");
  }

  absl::StatusOr<std::string> Predict(Rpc& rpc, const serving::ModelSpec& spec,
                                      std::string_view body) const {
    std::string json;
    const auto predict = [&](const Servable& servable, InferenceRecord& record) -> absl::Status {
      ASSIGN_OR_RETURN(const JsonRequest request, ParseRequest(body));
      record.signature = request.signature;
      ASSIGN_OR_RETURN(
          const Signature* signature,
          FindPredictSignature(servable, request.signature, api_.models().inference_options()));
      ASSIGN_OR_RETURN(const NamedTensors inputs, HeapGuard::Throwing([&] {
                         return ReadJsonInputs(request, *signature, servable.allocator());
                       }));
      const bool is_by_row = request.instances.has_value();
      return servable.Run(*signature, inputs, {}, record.inference,
                          [&](const NamedTensors& outputs) -> absl::Status {
                            ASSIGN_OR_RETURN(json, HeapGuard::Throwing([&] {
                                               return PredictionsToJson(outputs, is_by_row);
                                             }));
                            return absl::OkStatus();
                          });
    };
    RETURN_IF_ERROR(api_.Serve(rpc, spec, {.api = "Predict", .is_rest = true}, predict));
    return json;
  }

  template <typename Request, typename Response>
  absl::StatusOr<std::string> OnExamples(Rpc& rpc, const serving::ModelSpec& spec,
                                         std::string_view api, std::string_view body) const {
    Request request;
    *request.mutable_model_spec() = spec;
    ASSIGN_OR_RETURN(const JsonRequest json, ParseRequest(body));
    request.mutable_model_spec()->set_signature_name(json.signature);
    RETURN_IF_ERROR(ReadJsonExamples(json, *request.mutable_input()));
    Response response;
    RETURN_IF_ERROR(api_.ServeExamples(rpc, request, {.api = api, .is_rest = true}, response));
    return ResultsToJson(response.result());
  }

  const ServingApi& api_;
  const RE2 list_route_{"(?i)/v1/models/?"};
  const RE2 route_{R"((?i)/v1/models/([^/:]+)(?:/versions/(\d+)|/labels/([^/:]+))?)"
                   R"((/metadata|:predict|:classify|:regress)?)"};
};

}  // namespace

HttpHandler MakeRestApi(const ServingApi& api) {
  return std::bind_front(&RestAdapter::Handle, std::make_shared<RestAdapter>(api));
}

HttpResponse RestFailure(const absl::Status& status) {
  HttpResponse response{.code = HttpCodeOf(status.code()), .body = R"({"error": )"};
  AppendJsonText(FitMessage(status.message(), kMaxStatusBytes), response.body);
  response.body += "}\n";
  return response;
}

}  // namespace partita
