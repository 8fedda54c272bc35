#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "absl/strings/str_replace.h"
#include "client/cli/call.h"
#include "client/cli/signature.h"
#include "client/cli/tensor_output.h"

namespace partita::cli {
namespace {

namespace fs = std::filesystem;

// From a result's name to its file.
using Paths = std::map<std::string, std::string>;

absl::Status AddFile(const std::string& text, const v1::Function& function, Paths& paths) {
  const auto& outputs = function.outputs();
  const size_t equals = text.find('=');
  auto output = std::ranges::find(outputs, text.substr(0, equals), &v1::Parameter::name);
  const bool is_named = equals != std::string::npos && output != outputs.end();
  if (!is_named && (outputs.size() != 1 || equals < text.find('/'))) {
    return InvalidArgument("--output ", text, " names no result of ", FormatSignature(function),
                           "; use --output NAME=FILE or --output-dir");
  }
  if (!is_named) output = outputs.begin();
  if (output->dtype() == v1::RESOURCE)
    return InvalidArgument("result '", output->name(), "' is a variable, not a tensor");
  if (!paths.emplace(output->name(), is_named ? text.substr(equals + 1) : text).second)
    return InvalidArgument("result '", output->name(), "' is given two files");
  return absl::OkStatus();
}

absl::Status AddFolder(const std::string& folder, const v1::Function& function, Paths& paths) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot make '", folder, "'"));
  for (const v1::Parameter& output : function.outputs()) {
    // Whoever registered the function chose this name, and it must not leave the folder.
    const std::string name =
        absl::StrReplaceAll(Printable(output.name()), {{"%", "%25"}, {"/", "%2F"}});
    if (output.dtype() != v1::RESOURCE)
      paths.emplace(output.name(), (fs::path(folder) / (name + ".npy")).string());
  }
  return absl::OkStatus();
}

absl::StatusOr<Paths> ChoosePaths(const ResultFiles& destinations, const v1::Function& function) {
  Paths paths;
  for (const std::string& file : destinations.files)
    RETURN_IF_ERROR(AddFile(file, function, paths));
  if (!destinations.folder.empty())
    RETURN_IF_ERROR(AddFolder(destinations.folder, function, paths));
  std::set<fs::path> taken;
  for (const auto& [name, path] : paths) {
    RETURN_IF_ERROR(CheckNpyPath(path));
    std::error_code ignored;
    if (!taken.insert(fs::absolute(path, ignored).lexically_normal()).second)
      return InvalidArgument("two results would be written to '", path, "'");
  }
  return paths;
}

}  // namespace

absl::Status Run(const CommandContext& context, const Invocation& invocation,
                 const ResultFiles& destinations) {
  ASSIGN_OR_RETURN(const auto description, context.Describe(invocation.function));
  ASSIGN_OR_RETURN(const v1::RunRequest request,
                   MakeRunRequest(context, invocation, description.function()));
  ASSIGN_OR_RETURN(const Paths paths, ChoosePaths(destinations, description.function()));
  ASSIGN_OR_RETURN(auto response, context.Call<v1::RunResponse>("Run", request));
  absl::Status written;
  JsonObject files;
  for (v1::Value& result : *response.mutable_results()) {
    if (const auto path = paths.find(result.name()); path != paths.end()) {
      const absl::Status status =
          SaveTensor(result.name(), path->second, *result.mutable_tensor(), context.output);
      if (status.ok()) {
        files.AddText(result.name(), path->second);
        continue;
      }
      // The call has been applied, so the result is printed rather than lost.
      written.Update(status);
    }
    RETURN_IF_ERROR(ShowResult(result, context.output));
  }
  RETURN_IF_ERROR(context.output.AddReply(response, EmptyFields::kOmit));
  if (!paths.empty()) context.output.json().Add("files", files.ToString());
  return written;
}

}  // namespace partita::cli
