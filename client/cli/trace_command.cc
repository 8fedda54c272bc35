// Runs a function, and writes when each op ran in Chrome's trace format, which Perfetto opens.

#include <algorithm>
#include <map>

#include "absl/strings/str_format.h"
#include "client/cli/call.h"
#include "client/cli/files.h"

namespace partita::cli {
namespace {

// The daemon records at most this many events for a call.
constexpr int kMostEvents = 100'000;

std::string InMicroseconds(int64_t nanos) {
  return absl::StrFormat("%.3f", static_cast<double>(nanos) / 1e3);
}

JsonObject Event(std::string_view phase, std::string_view name, size_t track) {
  JsonObject event;
  event.AddText("ph", phase).AddText("name", name).Add("pid", "1").Add("tid", absl::StrCat(track));
  return event;
}

std::string NameEvent(std::string_view what, size_t track, std::string_view name) {
  return Event("M", what, track)
      .Add("args", JsonObject().AddText("name", name).ToString())
      .ToString();
}

// The timeline has a track for each device. Times count from the first op, because a double would
// round times since 1970.
std::string Timeline(const std::string& function, const v1::RunResponse& response) {
  std::vector<std::string> events = {NameEvent("process_name", 0, function)};
  std::map<std::string, size_t> tracks;
  int64_t origin = INT64_MAX;
  for (const v1::TraceEvent& op : response.trace()) origin = std::min(origin, op.start_nanos());
  for (const v1::TraceEvent& op : response.trace()) {
    const auto [track, is_new] = tracks.emplace(op.device(), tracks.size() + 1);
    if (is_new) events.push_back(NameEvent("thread_name", track->second, op.device()));
    JsonObject event = Event("X", op.node(), track->second);
    event.AddText("cat", op.op());
    event.Add("ts", InMicroseconds(op.start_nanos() - origin));
    event.Add("dur", InMicroseconds(op.duration_nanos()));
    event.Add("args", JsonObject().AddText("op", op.op()).ToString());
    events.push_back(event.ToString());
  }
  JsonObject timeline;
  timeline.AddText("displayTimeUnit", "ns").Add("traceEvents", JsonArray(events));
  return timeline.ToString() + '\n';
}

}  // namespace

absl::Status Trace(const CommandContext& context, const Invocation& invocation,
                   const std::string& path) {
  RETURN_IF_ERROR(context.CheckDestination(path));
  ASSIGN_OR_RETURN(const auto description, context.Describe(invocation.function));
  ASSIGN_OR_RETURN(v1::RunRequest request,
                   MakeRunRequest(context, invocation, description.function()));
  request.set_trace(true);
  ASSIGN_OR_RETURN(auto response, context.Call<v1::RunResponse>("Run", request));
  const int count = response.trace_size();
  if (count >= kMostEvents) Warn(absl::StrCat("the timeline has only the first ", count, " ops"));
  if (count == 0 && !invocation.request_id.empty())
    Warn("no op ran; a call whose --id was used before is not run again");
  absl::Status written = WriteOutput(path, Timeline(invocation.function, response));
  if (path == "-") return written;
  response.clear_trace();
  for (v1::Value& result : *response.mutable_results())
    RETURN_IF_ERROR(ShowResult(result, context.output));
  RETURN_IF_ERROR(context.output.AddReply(response, EmptyFields::kOmit));
  RETURN_IF_ERROR(written);
  context.output.Line(absl::StrCat("wrote ", count, " ops to ", path, "; open it in Perfetto"));
  context.output.json().AddText("file", path).Add("op_count", absl::StrCat(count));
  return absl::OkStatus();
}

}  // namespace partita::cli
