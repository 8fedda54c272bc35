#include "server/models/served_model.h"

#include <ranges>

#include "absl/cleanup/cleanup.h"

namespace partita {
namespace {

using State = ServedModel::State;

// The most versions that are remembered although they are not served.
constexpr size_t kMaxRememberedVersions = 100;

std::shared_ptr<const Servable> ServableOf(const State& state, int64_t number) {
  const auto found = state.versions.find(number);
  return found != state.versions.end() ? found->second.servable() : nullptr;
}

absl::Status ProblemOf(const ModelVersion& version) {
  if (version.servable() == nullptr) return version.problem();
  return WithContext(version.problem(), "it serves its earlier files, and not those there now");
}

// Fails for a folder that the configuration needs, and that is not there.
absl::Status CheckFolders(const ModelConfig& config, const VersionFolders& folders) {
  if (config.max_versions == 0) return absl::OkStatus();
  for (const int64_t number : config.versions) {
    if (!folders.by_number.contains(number))
      return NotFound("'", config.base_path, "' has no version ", number);
  }
  if (!folders.by_number.empty()) return absl::OkStatus();
  return NotFound("'", config.base_path, "' has no folder that is named by a version's number");
}

void UnloadUnused(State& state) {
  std::set<int64_t> used = state.chosen;
  for (const auto& [label, number] : state.labels) used.insert(number);
  size_t remembered = 0;
  for (auto entry = state.versions.begin(); entry != state.versions.end();) {
    auto& [number, version] = *entry;
    if (!used.contains(number)) version.Unload();
    const bool is_forgotten =
        version.servable() == nullptr && ++remembered > kMaxRememberedVersions;
    entry = is_forgotten ? state.versions.erase(entry) : std::next(entry);
  }
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Servable>> LoadVersion(
    Runtime& runtime, const ServingOptions& options, const ModelConfig& config, int64_t number,
    const std::filesystem::path& folder, const Cancellation& cancellation) {
  try {
    ASSIGN_OR_RETURN(
        std::shared_ptr<const Servable> servable,
        Servable::Load(runtime, options.loading, config, number, folder, cancellation));
    if (options.warm_up_iterations > 0)
      RETURN_IF_ERROR(
          WarmUp(*servable, options.warm_up_iterations, options.inference, cancellation));
    return servable;
  } catch (const std::bad_alloc&) {
    return ResourceExhausted("the daemon ran out of memory");
  }
}

absl::Status ServableNotFound(std::string_view model, std::optional<int64_t> version,
                              std::string_view reason) {
  return NotFound("Servable not found for request: ",
                  version ? absl::StrCat("Specific(", model, ", ", *version, ")")
                          : absl::StrCat("Latest(", model, ")"),
                  ": ", reason);
}

std::string_view ServedModel::VersionReport::StateName() const {
  if (state == VersionState::kAvailable) return "available";
  if (state == VersionState::kLoading) return "loading";
  if (!problem.ok()) return "refused";
  return state == VersionState::kUnloading ? "unloading" : "ended";
}

ServedModel::Draft ServedModel::Prepare(ModelConfig config, Trigger trigger) {
  Draft draft{.state = state_};
  State& next = draft.state;
  // With another path or durability the versions are different ones, even if their numbers are
  // equal.
  if (config.base_path != next.config.base_path || config.is_durable != next.config.is_durable) {
    for (auto& [number, version] : next.versions) version.Unload();
    next.chosen.clear();
  }
  next.config = std::move(config);
  const absl::StatusOr<VersionFolders> folders = ListVersions(next.config.base_path);
  // The folder may be away for a moment, so nothing is unloaded.
  if (!folders.ok()) {
    for (auto& [number, version] : next.versions) version.StopWaiting();
    draft.unavailable = folders.status();
    next.warnings = {std::string(folders.status().message())};
    return draft;
  }
  next.warnings = {folders->skipped.begin(), folders->skipped.end()};
  const auto note = [&](const absl::Status& status) {
    if (!status.ok()) next.warnings.emplace(status.message());
    draft.unavailable.Update(status);
  };
  note(CheckFolders(next.config, *folders));
  ChooseVersions(*folders, trigger, draft);
  note(MoveLabels(next));
  UnloadUnused(next);
  return draft;
}

void ServedModel::ChooseVersions(const VersionFolders& folders, Trigger trigger, Draft& draft) {
  State& next = draft.state;
  const ModelConfig& config = next.config;
  std::set<int64_t> chosen;
  std::set<int64_t> seen;
  absl::Status refusal;
  for (const auto& [number, folder] : std::views::reverse(folders.by_number)) {
    const bool is_wanted = chosen.size() < config.max_versions &&
                           (config.versions.empty() || config.versions.contains(number));
    // A label keeps its version loaded, even across a restart, but a new label cannot cause a load.
    const bool is_labelled =
        std::ranges::count(std::views::values(config.labels), number) > 0 &&
        (trigger != Trigger::kNewConfig || ServableOf(next, number) != nullptr);
    if (!is_wanted && !is_labelled) continue;
    seen.insert(number);
    ModelVersion& version = next.versions[number];
    if (version.CheckFolder(folder, trigger)) {
      version.TryLoad(config.is_durable, options_.retries,
                      [&] { return Load(config, number, folder); });
    }
    if (is_wanted && version.servable() != nullptr) chosen.insert(number);
    absl::Status& problem = version.servable() != nullptr ? draft.stale : refusal;
    problem.Update(WithContext(ProblemOf(version), "version ", number));
  }
  // A policy that names no version is satisfied by the highest one that loads.
  if (chosen.empty() || !config.versions.empty()) draft.unavailable.Update(refusal);
  // If all that should replace the old versions is refused or unfinished, they go on serving.
  const bool keeps_old = chosen.empty() && !seen.empty();
  for (auto& [number, version] : next.versions) {
    if (seen.contains(number)) continue;
    version.StopWaiting();
    const bool lingers = trigger == Trigger::kPoll && next.chosen.contains(number) &&
                         !folders.by_number.contains(number) && version.MayComeBack();
    if (lingers) chosen.insert(number);
  }
  if (!keeps_old) next.chosen = std::move(chosen);
}

absl::StatusOr<std::shared_ptr<const Servable>> ServedModel::Load(
    const ModelConfig& config, int64_t number, const std::filesystem::path& folder) {
  const auto set_loading = [this](std::optional<int64_t> loading) {
    const std::lock_guard lock(mutex_);
    loading_ = loading;
  };
  set_loading(number);
  const absl::Cleanup end = [&] { set_loading(std::nullopt); };
  return LoadVersion(runtime_, options_, config, number, folder, lifetime_);
}

absl::Status ServedModel::MoveLabels(State& next) const {
  absl::Status status;
  const std::map<std::string, int64_t> before = std::exchange(next.labels, {});
  for (const auto& [label, number] : next.config.labels) {
    const auto old = before.find(label);
    const bool is_new_or_same = old == before.end() || old->second == number;
    if (ServableOf(next, number) != nullptr ||
        (is_new_or_same && options_.allows_labels_of_unavailable_versions)) {
      next.labels[label] = number;
    } else {
      status.Update(FailedPrecondition("label '", label, "' cannot be given to version ", number,
                                       ", which is not currently available for inference"));
    }
  }
  return status;
}

void ServedModel::Commit(Draft draft) {
  {
    const std::lock_guard lock(mutex_);
    std::swap(state_, draft.state);
  }
  for (const auto& [number, version] : state_.versions) {
    if (version.servable() != nullptr) version.servable()->KeepState();
  }
  // The old versions are destroyed with the draft, outside the lock.
  LogChanges(draft.state);
}

absl::Status ServedModel::Refresh(Trigger trigger) {
  Draft draft = Prepare(state_.config, trigger);
  absl::Status stale = draft.stale;
  Commit(std::move(draft));
  return stale;
}

void ServedModel::Retire() {
  Draft draft{.state = {.config = state_.config, .versions = state_.versions}};
  for (auto& [number, version] : draft.state.versions) version.StopWaiting();
  UnloadUnused(draft.state);
  Commit(std::move(draft));
}

void ServedModel::LogChanges(const State& before) const {
  const std::string model = absl::StrCat("model '", state_.config.name, "'");
  for (const std::string& warning : state_.warnings) {
    if (!before.warnings.contains(warning)) options_.warn(absl::StrCat(model, ": ", warning));
  }
  for (const auto& [number, version] : state_.versions) {
    const std::string subject = absl::StrCat(model, ", version ", number);
    const auto old = before.versions.find(number);
    const bool is_available = version.servable() != nullptr;
    if (version.servable() != ServableOf(before, number)) {
      options_.loading.inform(subject + (is_available ? " is available" : " is unloaded"));
      if (is_available && version.has_other_weights())
        options_.warn(subject + " has other weights than its fingerprint.pb was written for");
    }
    if (version.problem().ok()) continue;
    if (old != before.versions.end() && old->second.problem() == version.problem()) continue;
    options_.warn(
        absl::StrCat(subject, is_available ? ": " : " is refused: ", ProblemOf(version).message()));
  }
}

std::optional<ModelVersion::Clock::time_point> ServedModel::NextCheck() const {
  const std::lock_guard lock(mutex_);
  std::optional<ModelVersion::Clock::time_point> first;
  for (const auto& [number, version] : state_.versions) {
    if (const auto time = version.next_check()) first = std::min(first.value_or(*time), *time);
  }
  return first;
}

absl::StatusOr<std::shared_ptr<const Servable>> ServedModel::Find(
    const VersionChoice& choice) const {
  const std::lock_guard lock(mutex_);
  const std::string& name = state_.config.name;
  std::optional<int64_t> number = choice.number;
  if (choice.label) {
    const auto label = state_.labels.find(*choice.label);
    if (label == state_.labels.end()) {
      return InvalidArgument("Unrecognized servable version label: ", *choice.label, ": model '",
                             name, "' has no label '", *choice.label, "'");
    }
    number = label->second;
  }
  if (!number && state_.chosen.empty())
    return ServableNotFound(name, number, "no version of the model is available");
  const int64_t wanted = number ? *number : *state_.chosen.rbegin();
  if (std::shared_ptr<const Servable> servable = ServableOf(state_, wanted)) return servable;
  return ServableNotFound(name, number, absl::StrCat("version ", wanted, " is not available"));
}

ServedModel::Report ServedModel::Describe() const {
  const std::lock_guard lock(mutex_);
  std::map<int64_t, VersionReport, std::greater<>> versions;
  for (const auto& [number, version] : state_.versions) {
    VersionReport& entry = versions[number] = {
        .number = number, .problem = ProblemOf(version), .servable = version.servable()};
    if (entry.servable != nullptr) {
      entry.state = VersionState::kAvailable;
    } else if (version.next_check() && entry.problem.ok()) {
      entry.state = VersionState::kLoading;
    } else if (version.is_unloading()) {
      entry.state = VersionState::kUnloading;
    }
  }
  if (loading_ && versions[*loading_].servable == nullptr)
    versions[*loading_] = {.number = *loading_, .state = VersionState::kLoading};
  Report report{.config = state_.config};
  report.config.labels = state_.labels;
  for (auto& [number, entry] : versions) report.versions.push_back(std::move(entry));
  return report;
}

}  // namespace partita
