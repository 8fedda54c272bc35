// Fetches a function with all that it calls, as a library that can be registered elsewhere.

#include <set>

#include "client/cli/commands.h"
#include "client/cli/files.h"
#include "compat/graph.pb.h"
#include "google/protobuf/text_format.h"

namespace partita::cli {
namespace {

absl::StatusOr<tensorflow::FunctionDefLibrary> FetchLibrary(const CommandContext& context,
                                                            const std::string& root) {
  tensorflow::FunctionDefLibrary library;
  std::vector<std::string> names = {root};
  std::set<std::string> seen = {root};
  for (size_t next = 0; next < names.size(); ++next) {
    ASSIGN_OR_RETURN(const v1::DescribeFunctionResponse response,
                     context.Describe(names[next], v1::VIEW_NONE, /*with_definition=*/true));
    if (!library.add_function()->ParseFromString(response.definition()))
      return DataLoss("the definition of '", names[next], "' is not a FunctionDef");
    for (const std::string& callee : response.callees()) {
      if (seen.insert(callee).second) names.push_back(callee);
    }
  }
  return library;
}

}  // namespace

absl::Status WriteDefinition(const CommandContext& context, const std::string& name,
                             const std::string& path) {
  if (!path.empty()) RETURN_IF_ERROR(context.CheckDestination(path));
  ASSIGN_OR_RETURN(const tensorflow::FunctionDefLibrary library, FetchLibrary(context, name));
  if (path.empty() && context.output.is_json())
    return context.output.AddReply(library, EmptyFields::kOmit);
  std::string bytes;
  const bool is_written = ExtensionOf(path) == ".pb"
                              ? library.SerializeToString(&bytes)
                              : google::protobuf::TextFormat::PrintToString(library, &bytes);
  if (!is_written) return ResourceExhausted("the functions are too large for one library");
  RETURN_IF_ERROR(WriteOutput(path.empty() ? "-" : path, bytes));
  context.output.json().AddText("file", path);
  return absl::OkStatus();
}

}  // namespace partita::cli
