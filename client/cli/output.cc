#include "client/cli/output.h"

#include <iostream>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "formats/io/bytes.h"
#include "formats/io/text.h"

namespace partita::cli {
namespace {

constexpr std::string_view kExitCodePayload = "partita/exit_code";

ExitCode ExitCodeOf(const absl::Status& status) {
  if (status.ok()) return kSuccess;
  if (const auto code = status.GetPayload(kExitCodePayload))
    return static_cast<ExitCode>((*code)[0]);
  if (absl::IsUnavailable(status)) return kUnavailable;
  return absl::IsDeadlineExceeded(status) ? kTimedOut : kRefused;
}

}  // namespace

absl::Status WithExitCode(absl::Status status, ExitCode code) {
  status.SetPayload(kExitCodePayload, absl::Cord(std::string(1, static_cast<char>(code))));
  return status;
}

std::string Printable(std::string_view text) {
  std::string printable;
  for (const uint32_t code : CodePoints(EscapeInvalidUtf8(text))) {
    if (IsControl(code)) {
      absl::StrAppendFormat(&printable, "%s\\x%02x", code < 0x80 ? "" : "\\xc2", code);
    } else {
      AppendUtf8(code, printable);
    }
  }
  return printable;
}

void Warn(std::string_view text) { std::cerr << "partita: " << Printable(text) << '\n'; }

void Output::Line(std::string_view text) const {
  if (!is_json_) std::cout << Printable(text) << '\n';
}

absl::Status Output::AddReply(const google::protobuf::Message& reply, EmptyFields empty_fields) {
  return is_json_ ? json_.AddFields(reply, empty_fields) : absl::OkStatus();
}

ExitCode Output::Finish(const absl::Status& status) {
  const ExitCode code = ExitCodeOf(status);
  if (!status.ok()) {
    Warn(status.message());
    JsonObject error;
    error.AddText("code", absl::StatusCodeToString(status.code()));
    error.AddText("message", status.message());
    error.Add("exit_code", absl::StrCat(static_cast<int>(code)));
    json_.Add("error", error.ToString());
  }
  if (is_json_) std::cout << json_.ToString() << '\n';
  if (std::cout.flush() || code != kSuccess) return code;
  Warn("cannot write to standard output");
  return kNotWritten;
}

}  // namespace partita::cli
