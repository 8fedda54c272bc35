#include "client/cli/command_context.h"

#include <unistd.h>

#include <climits>
#include <vector>

#include "client/cli/files.h"
#include "formats/io/bytes.h"

namespace partita::cli {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// Protobuf sends string fields that are not UTF-8, and the daemon could then only answer that it
// cannot parse the request. Checking here gives a better error.
absl::Status CheckStrings(const Message& message) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    const bool is_list = field->is_repeated();
    const int count = is_list ? reflection.FieldSize(message, field) : 1;
    for (int i = 0; i < count; ++i) {
      if (field->type() == FieldDescriptor::TYPE_MESSAGE && is_list)
        RETURN_IF_ERROR(CheckStrings(reflection.GetRepeatedMessage(message, field, i)));
      if (field->type() != FieldDescriptor::TYPE_STRING) continue;
      const std::string text = is_list ? reflection.GetRepeatedString(message, field, i)
                                       : reflection.GetString(message, field);
      if (!IsUtf8(text)) return InvalidArgument("the name '", text, "' is not UTF-8");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::DescribeFunctionResponse> CommandContext::Describe(const std::string& function,
                                                                      v1::View view,
                                                                      bool with_definition) const {
  v1::DescribeFunctionRequest request;
  request.set_container(container);
  request.set_name(function);
  request.set_view(view);
  request.set_include_definition(with_definition);
  return Call<v1::DescribeFunctionResponse>("DescribeFunction", request);
}

absl::Status CommandContext::CheckDestination(const std::string& path) const {
  if (path != "-" || !output.is_json()) return CheckWritable(path);
  return WithExitCode(InvalidArgument("--json takes standard output, so --output must name a file"),
                      kBadUsage);
}

bool CommandContext::ShowsProgress() const {
  return wants_progress.value_or(isatty(STDERR_FILENO) == 1);
}

absl::Status CommandContext::CheckSendable(const Message& request) {
  const size_t size = request.ByteSizeLong();
  if (size <= INT_MAX) return CheckStrings(request);
  return ResourceExhausted("the request takes ", size >> 20, " MiB, and 2 GiB is gRPC's limit");
}

}  // namespace partita::cli
