#include "server/daemon/command_line.h"

#include <algorithm>
#include <numeric>

#include "absl/flags/commandlineflag.h"
#include "absl/flags/reflection.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "server/daemon/serving_flags.h"
#include "tensor/errors.h"

namespace partita {
namespace {

// If one of these flags were misspelt and ignored, the daemon would be more open than was meant,
// and clients might not notice. No command line that was written for TensorFlow Serving has them.
constexpr std::string_view kRestrictingFlags[] = {"tokens_file", "tls_client_ca", "tls_cert",
                                                  "tls_key", "listen"};

std::string LettersOf(std::string_view text) {
  std::string letters = absl::AsciiStrToLower(text);
  std::erase_if(letters, [](char c) { return !absl::ascii_isalpha(c); });
  return letters;
}

// Returns the Levenshtein distance.
size_t Distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

// Whether `word` is the flag misspelt, cut short, or with more around it.
bool Resembles(std::string_view word, std::string_view flag) {
  const std::string_view name = word.substr(0, word.find('='));
  // A path is the value of some other flag.
  if (name.find('/') != std::string_view::npos) return false;
  const std::string given = LettersOf(name);
  const std::string known = LettersOf(flag);
  return absl::StrContains(given, known) || (given.size() >= 5 && known.starts_with(given)) ||
         Distance(given, known) <= (given.size() >= 6 ? 2 : 1);
}

void Ignore(std::string_view argument, CommandLine& line) {
  line.warnings.push_back(absl::StrCat("unknown argument: ", argument, " is ignored; see --help"));
  // Quotes in the wrong place make one argument of several flags.
  for (const std::string_view word : absl::StrSplit(argument, ' ')) {
    for (const std::string_view flag : kRestrictingFlags) {
      if (!Resembles(word, flag)) continue;
      line.status.Update(InvalidArgument("unknown argument: ", argument,
                                         " is not ignored, since it ", "may stand for --", flag,
                                         "=..., which restricts access"));
    }
  }
}

// Returns the NAME of -NAME or --NAME, with or without a value, and otherwise an empty string.
std::string_view NameIn(std::string_view argument) {
  if (!absl::ConsumePrefix(&argument, "-")) return "";
  absl::ConsumePrefix(&argument, "-");
  return argument.substr(0, argument.find('='));
}

bool IsBoolean(const absl::CommandLineFlag* flag) {
  return flag != nullptr && flag->IsOfType<bool>();
}

// Whether Abseil accepts this name although no flag has it.
bool IsImplied(std::string_view name) {
  return name.starts_with("help") || name == "version" || name == "only_check_args" ||
         (absl::ConsumePrefix(&name, "no") && IsBoolean(absl::FindCommandLineFlag(name)));
}

// Takes the first argument, and the next if that is its value. Returns how many it took.
size_t TakeArgument(std::span<char* const> rest, bool is_model_server, CommandLine& line) {
  const std::string_view argument = rest[0];
  const std::string_view next = rest.size() > 1 ? rest[1] : "--";
  const std::string_view name = NameIn(argument);
  const absl::CommandLineFlag* flag = absl::FindCommandLineFlag(name);
  const size_t equals = argument.find('=');
  const bool has_value = equals != std::string_view::npos;
  bool value = false;
  if (IsBoolean(flag) && !has_value && absl::SimpleAtob(next, &value)) {
    if (!value && is_model_server && IsServingFlag(*flag)) {
      value = true;
      line.warnings.push_back(absl::StrCat("unknown argument: ", next, " is ignored, so ", argument,
                                           " is on; write ", argument, "=false"));
    }
    line.arguments.push_back(absl::StrCat(argument, value ? "=true" : "=false"));
    return 2;
  }
  // Abseil would print the version whatever the value.
  if (name == "version" && has_value && absl::SimpleAtob(argument.substr(equals + 1), &value) &&
      !value)
    return 1;
  const bool needs_next = flag != nullptr && !IsBoolean(flag) && !has_value;
  const bool is_known = flag != nullptr ? !needs_next || !next.starts_with("--") : IsImplied(name);
  if (!is_known && is_model_server) {
    Ignore(argument, line);
    return 1;
  }
  const size_t count = std::min<size_t>(needs_next ? 2 : 1, rest.size());
  line.arguments.insert(line.arguments.end(), rest.begin(), rest.begin() + count);
  return count;
}

}  // namespace

CommandLine AdaptCommandLine(std::span<char* const> given) {
  CommandLine line{.arguments = {given[0]}};
  const bool is_model_server = IsModelServer(given[0]);
  std::span<char* const> rest = given.subspan(1);
  while (!rest.empty() && rest[0] != std::string_view("--"))
    rest = rest.subspan(TakeArgument(rest, is_model_server, line));
  for (const char* argument : rest) {
    if (is_model_server) {
      Ignore(argument, line);
    } else {
      line.arguments.emplace_back(argument);
    }
  }
  return line;
}

}  // namespace partita
