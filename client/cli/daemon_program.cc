#include "client/cli/daemon_program.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_split.h"
#include "client/cli/files.h"
#include "client/cli/output.h"
#include "formats/io/descriptor.h"
#include "formats/io/program_folder.h"
#include "google/protobuf/json/json.h"
#include "google/protobuf/struct.pb.h"
#include "tensor/errors.h"

namespace partita::cli {
namespace {

// Runs a program with these descriptors as its output and log, and returns its wait status.
absl::StatusOr<int> Run(std::vector<std::string> words, int output, int log) {
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const absl::Cleanup destroy = [&] { posix_spawn_file_actions_destroy(&actions); };
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, log, STDERR_FILENO);
  // If SIGCHLD were inherited as ignored, waitpid would have no status to return.
  std::signal(SIGCHLD, SIG_DFL);
  pid_t child = 0;
  if (const int error = posix_spawn(&child, argv[0], &actions, nullptr, argv.data(), environ))
    return absl::ErrnoToStatus(error, absl::StrCat("cannot run '", words[0], "'"));
  int status = 0;
  if (waitpid(child, &status, 0) < 0) return absl::ErrnoToStatus(errno, "cannot wait for partitad");
  return status;
}

absl::StatusOr<std::string> ContentOf(const Descriptor& file) {
  return ReadInput(absl::StrCat("/proc/self/fd/", file.get()));
}

// Returns the message of a JSON log line. Lines from before logging starts, such as an error about
// a flag, are plain text.
std::string MessageOf(std::string_view line) {
  google::protobuf::Struct record;
  if (!google::protobuf::json::JsonStringToMessage(line, &record).ok()) return std::string(line);
  return (*record.mutable_fields())["message"].string_value();
}

}  // namespace

absl::StatusOr<std::string> RunDaemonProgram(std::vector<std::string> arguments) {
  ASSIGN_OR_RETURN(const std::filesystem::path folder, ProgramFolder());
  arguments.insert(arguments.begin(), {folder / "partitad", "--log_format=json"});
  // Memory files never fill up as pipes do, so nothing has to read them while the child runs.
  const Descriptor output(memfd_create("output", MFD_CLOEXEC));
  const Descriptor log(memfd_create("log", MFD_CLOEXEC));
  if (!output.valid() || !log.valid()) return absl::ErrnoToStatus(errno, "cannot run partitad");
  ASSIGN_OR_RETURN(const int status, Run(std::move(arguments), output.get(), log.get()));
  ASSIGN_OR_RETURN(const std::string text, ContentOf(log));
  std::vector<std::string_view> lines = absl::StrSplit(text, '\n', absl::SkipEmpty());
  absl::Status outcome;
  if (WIFSIGNALED(status)) {
    outcome = absl::AbortedError(absl::StrCat("partitad ended: ", strsignal(WTERMSIG(status))));
  } else if (status != 0) {
    outcome = InvalidArgument(lines.empty() ? "partitad failed" : MessageOf(lines.back()));
    if (!lines.empty()) lines.pop_back();
  }
  for (const std::string_view line : lines) Warn(MessageOf(line));
  RETURN_IF_ERROR(outcome);
  return ContentOf(output);
}

}  // namespace partita::cli
