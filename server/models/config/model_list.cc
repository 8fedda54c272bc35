#include "server/models/config/model_list.h"

#include "absl/strings/str_join.h"
#include "kernels/ops/text/fingerprint.h"
#include "tensor/errors.h"

namespace partita {
namespace {

using Kind = ModelEdit::Kind;

// The text from which ModelEdit::basis is computed. Those fingerprints are stored, so this format
// must never change.
std::string Spell(const ModelConfig& config) {
  return absl::StrCat(config.name, "\n", config.base_path, "\n", config.max_versions, "\n",
                      absl::StrJoin(config.versions, ","), "\n",
                      absl::StrJoin(config.labels, ",", absl::PairFormatter("=")), "\n");
}

}  // namespace

ModelConfigs ByName(std::vector<ModelConfig> configs) {
  ModelConfigs named;
  for (ModelConfig& config : configs) named[config.name] = std::move(config);
  return named;
}

ModelConfigs ModelList::Models() const {
  ModelConfigs models = configured_;
  for (const auto& [name, edit] : edits_) {
    models.erase(name);
    if (edit.config) models.emplace(name, *edit.config);
  }
  return models;
}

uint64_t ModelList::BasisOf(const std::string& name, Kind kind) const {
  if (kind == Kind::kReloaded) return fingerprint_;
  const std::optional<ModelConfig> configured = Lookup(configured_, name);
  return Fingerprint64(configured ? Spell(*configured) : "");
}

Kind ModelList::KindOf(const std::string& name) const {
  return Lookup(edits_, name).value_or(ModelEdit()).kind;
}

void ModelList::Configure(ModelConfigs configured) {
  configured_ = std::move(configured);
  std::string text;
  for (const auto& [name, config] : configured_) text += Spell(config);
  fingerprint_ = Fingerprint64(text);
  std::erase_if(edits_, [&](const auto& item) { return HasEnded(item.first, item.second); });
}

void ModelList::Follow(const ModelEdits& stored) {
  ModelEdits edits;
  for (const auto& [name, edit] : stored) {
    const std::optional<ModelEdit> taken =
        edit.kind == Kind::kSuperseded ? Lookup(edits_, name) : edit;
    if (taken && !HasEnded(name, *taken)) edits[name] = *taken;
  }
  edits_ = std::move(edits);
}

ModelEditChanges ModelList::Supersede(const ModelEdits& stored) const {
  ModelEditChanges changes;
  for (const auto& [name, edit] : stored) {
    if (edit.kind != Kind::kSuperseded && HasEnded(name, edit))
      changes[name] = ModelEdit{.kind = Kind::kSuperseded};
  }
  return changes;
}

ModelEditChanges ModelList::ChangesSince(const ModelList& before) const {
  ModelEditChanges changes;
  for (const ModelEdits* edits : {&edits_, &before.edits_}) {
    for (const auto& [name, edit] : *edits) {
      if (Lookup(edits_, name) != Lookup(before.edits_, name)) changes[name] = Lookup(edits_, name);
    }
  }
  return changes;
}

void ModelList::Put(const std::string& name, std::optional<ModelConfig> config, Kind kind) {
  if (config == Lookup(configured_, name)) {
    edits_.erase(name);
  } else {
    edits_[name] = {.kind = kind, .config = std::move(config), .basis = BasisOf(name, kind)};
  }
}

absl::Status ModelList::Add(const ModelConfig& config) {
  const std::optional<ModelConfig> known = Lookup(Models(), config.name);
  if (known == config) return absl::OkStatus();
  if (known) {
    return AlreadyExists("there is a model '", config.name,
                         "' already; `partita models set` changes its versions");
  }
  Put(config.name, config, Kind::kAdded);
  return absl::OkStatus();
}

bool ModelList::Remove(const std::string& name) {
  if (!Models().contains(name)) return false;
  Put(name, std::nullopt, Kind::kChanged);
  return true;
}

void ModelList::Reload(const ModelConfigs& configs) {
  const ModelConfigs before = Models();
  for (const auto& [name, config] : before) {
    if (KindOf(name) != Kind::kAdded) Put(name, std::nullopt, Kind::kReloaded);
  }
  for (auto [name, config] : configs) {
    // Such a list has no way to say that a model is durable.
    const bool was_added = KindOf(name) == Kind::kAdded;
    config.is_durable = was_added && before.at(name).is_durable;
    Put(name, std::move(config), was_added ? Kind::kAdded : Kind::kReloaded);
  }
}

absl::Status ModelList::SetVersions(const std::string& name, const std::set<int64_t>& versions,
                                    const std::map<std::string, int64_t>& labels) {
  std::optional<ModelConfig> config = Lookup(Models(), name);
  if (!config) return NotFound("there is no model '", name, "'");
  if (!versions.empty() || labels.empty()) {
    ModelConfig policy{.max_versions = std::max<size_t>(versions.size(), 1), .versions = versions};
    if (const std::optional<ModelConfig> configured = Lookup(configured_, name);
        versions.empty() && configured && configured->base_path == config->base_path) {
      policy = *configured;
      config->labels = configured->labels;
    }
    config->max_versions = policy.max_versions;
    config->versions = policy.versions;
  }
  for (const auto& [label, number] : labels) config->labels[label] = number;
  for (const auto& [label, number] : config->labels) {
    if (config->versions.empty() || config->versions.contains(number)) continue;
    return FailedPrecondition("label '", label, "' names version ", number,
                              ", which would not be served; move the label too");
  }
  Put(name, std::move(config), KindOf(name));
  return absl::OkStatus();
}

}  // namespace partita
