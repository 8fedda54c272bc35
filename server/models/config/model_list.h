#ifndef PARTITA_SERVER_MODELS_CONFIG_MODEL_LIST_H_
#define PARTITA_SERVER_MODELS_CONFIG_MODEL_LIST_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "server/models/config/model_config.h"

namespace partita {

// A change that a request has made to one model. It overrides the flags or the configuration file.
struct ModelEdit {
  // The numbers are stored.
  enum class Kind : uint8_t {
    // A model of the flags or the file was given other versions, or was removed.
    kChanged = 0,
    // The model was added by itself, so a reloaded list that lacks it does not remove it.
    kAdded = 1,
    // The model was set by a request that reloaded the whole list.
    kReloaded = 2,
    // A tombstone, whose other fields are empty: some replica has found that the edit has ended.
    // Replicas that do not have the new flags or file yet keep what they had.
    kSuperseded = 3,
  };

  friend bool operator==(const ModelEdit&, const ModelEdit&) = default;

  Kind kind = Kind::kChanged;
  // Empty if the model was removed.
  std::optional<ModelConfig> config;
  // A fingerprint of what the flags or the file said when the edit was made. It covers all models
  // for kReloaded, and otherwise this one. Once they say something else they take precedence, and
  // the edit ends.
  uint64_t basis = 0;
};

// These maps are keyed by the model's name.
using ModelConfigs = std::map<std::string, ModelConfig>;
using ModelEdits = std::map<std::string, ModelEdit>;
// An empty optional erases the edit.
using ModelEditChanges = std::map<std::string, std::optional<ModelEdit>>;

ModelConfigs ByName(std::vector<ModelConfig> configs);

// Says which models to serve: those of the flags or the configuration file, with the edits that
// requests have made on top. It is a plain value, and loads nothing.
class ModelList {
 public:
  ModelConfigs Models() const;
  const ModelConfigs& configured() const { return configured_; }
  const ModelEdits& edits() const { return edits_; }

  // Sets what the flags or the file say, and drops the edits that this ends.
  void Configure(ModelConfigs configured);
  // Replaces the edits by those of the stored ones that have not ended.
  void Follow(const ModelEdits& stored);
  // Returns a tombstone for each stored edit that has ended.
  ModelEditChanges Supersede(const ModelEdits& stored) const;
  ModelEditChanges ChangesSince(const ModelList& before) const;

  // The next four methods are what requests do. Adding an identical model again changes nothing.
  absl::Status Add(const ModelConfig& config);
  // Returns false if there is no such model.
  bool Remove(const std::string& name);
  // Replaces all the models except those that Add has added.
  void Reload(const ModelConfigs& configs);
  // Sets the served versions, and moves the named labels; other labels stay. With neither versions
  // nor labels, the model returns to the policy of the flags or the file, or else serves the latest
  // version.
  absl::Status SetVersions(const std::string& name, const std::set<int64_t>& versions,
                           const std::map<std::string, int64_t>& labels);

 private:
  uint64_t BasisOf(const std::string& name, ModelEdit::Kind kind) const;
  bool HasEnded(const std::string& name, const ModelEdit& edit) const {
    return edit.basis != BasisOf(name, edit.kind);
  }
  ModelEdit::Kind KindOf(const std::string& name) const;
  void Put(const std::string& name, std::optional<ModelConfig> config, ModelEdit::Kind kind);

  ModelConfigs configured_;
  uint64_t fingerprint_ = 0;
  // None of these is a tombstone.
  ModelEdits edits_;
};

template <typename Value>
std::optional<Value> Lookup(const std::map<std::string, Value>& map, const std::string& name) {
  const auto found = map.find(name);
  return found != map.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_CONFIG_MODEL_LIST_H_
