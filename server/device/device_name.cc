#include "server/device/device_name.h"

#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "tensor/errors.h"

namespace partita {
namespace {

bool ParseNumber(std::string_view text, std::optional<int>& number) {
  return text == "*" || (absl::SimpleAtoi(text, &number.emplace()) && *number >= 0);
}

bool ParsePart(std::string_view part, DeviceName& name) {
  if (absl::ConsumePrefix(&part, "job:")) {
    if (part != "*") name.job = part;
    return !part.empty();
  }
  if (absl::ConsumePrefix(&part, "replica:")) return ParseNumber(part, name.replica);
  if (absl::ConsumePrefix(&part, "task:")) return ParseNumber(part, name.task);
  const bool is_marked = absl::ConsumePrefix(&part, "device:");
  const std::vector<std::string_view> words = absl::StrSplit(part, ':');
  if (words[0] != "*") name.type = absl::AsciiStrToUpper(words[0]);
  if (words.size() == 1) return is_marked && !part.empty();
  return words.size() == 2 && ParseNumber(words[1], name.index);
}

template <typename T>
bool Agrees(const std::optional<T>& wanted, const std::optional<T>& actual) {
  return !wanted || wanted == actual;
}

}  // namespace

absl::StatusOr<DeviceName> DeviceName::Parse(std::string_view text) {
  DeviceName name;
  for (const std::string_view part : absl::StrSplit(text, '/', absl::SkipEmpty())) {
    if (!ParsePart(part, name)) return InvalidArgument("'", text, "' is not a device name");
  }
  return name;
}

DeviceName DeviceName::Within(const DeviceName& outer) const {
  DeviceName name = *this;
  if (!job) name.job = outer.job;
  if (!replica) name.replica = outer.replica;
  if (!task) name.task = outer.task;
  if (!type) name.type = outer.type;
  if (!index && name.type == outer.type) name.index = outer.index;
  return name;
}

bool DeviceName::Matches(const DeviceName& full) const {
  return Agrees(job, full.job) && Agrees(replica, full.replica) && Agrees(task, full.task) &&
         Agrees(type, full.type) && Agrees(index, full.index);
}

std::string DeviceName::ToString() const {
  std::string text;
  if (job) absl::StrAppend(&text, "/job:", *job);
  if (replica) absl::StrAppend(&text, "/replica:", *replica);
  if (task) absl::StrAppend(&text, "/task:", *task);
  if (type || index)
    absl::StrAppend(&text, "/device:", type.value_or("*"), ":", index ? absl::StrCat(*index) : "*");
  return text;
}

}  // namespace partita
