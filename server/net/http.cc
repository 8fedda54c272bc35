#include "server/net/http.h"

#include "server/api/serving/json/writer.h"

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

}  // namespace

HttpResponse HttpResponse::Failure(const absl::Status& status) {
  HttpResponse response{.code = HttpCodeOf(status.code()), .body = R"({"error": )"};
  AppendJsonText(FitMessage(status.message(), kMaxStatusBytes), response.body);
  response.body += "}\n";
  return response;
}

}  // namespace partita
