#ifndef PARTITA_SERVER_MODELS_CONFIG_MODEL_LIST_H_
#define PARTITA_SERVER_MODELS_CONFIG_MODEL_LIST_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "server/models/config/model_config.h"

namespace partita {

// What a request has changed of one model.
struct ModelEdit {
  // The numbers are stored.
  enum class Kind : uint8_t {
    // A model of the flags or the file was given other versions, or was removed.
    kChanged = 0,
    // It came by itself, so a list that lacks it does not remove it.
    kAdded = 1,
    // It came with a whole list.
    kReloaded = 2,
    // Some replica has found that the edit has ended, and the other fields are empty. Replicas
    // that have yet to get the new flags or file keep what they had.
    kSuperseded = 3,
  };

  friend bool operator==(const ModelEdit&, const ModelEdit&) = default;

  Kind kind = Kind::kChanged;
  // Nothing if the model was removed.
  std::optional<ModelConfig> config;
  // A fingerprint of what the flags or the file said then: of all models for kReloaded, and else of
  // this one. Once they say something else, they are the later word, and the edit ends.
  uint64_t basis = 0;
};

// These are by the models' names.
using ModelConfigs = std::map<std::string, ModelConfig>;
using ModelEdits = std::map<std::string, ModelEdit>;
// Nothing erases an edit.
using ModelEditChanges = std::map<std::string, std::optional<ModelEdit>>;

ModelConfigs ByName(std::vector<ModelConfig> configs);

// Which models to serve: those of the flags or the file, as requests have changed them.
class ModelList {
 public:
  ModelConfigs Models() const;
  const ModelConfigs& configured() const { return configured_; }
  const ModelEdits& edits() const { return edits_; }

  // Takes what the flags or the file say, and drops the edits that this ends.
  void Configure(ModelConfigs configured);
  // Takes those of the stored edits that have not ended.
  void Follow(const ModelEdits& stored);
  // Marks those of the stored edits that have ended.
  ModelEditChanges Supersede(const ModelEdits& stored) const;
  ModelEditChanges ChangesSince(const ModelList& before) const;

  // These are what requests do. Adding what is there already changes nothing.
  absl::Status Add(const ModelConfig& config);
  // False if there is no such model.
  bool Remove(const std::string& name);
  // Replaces all but the models that were added.
  void Reload(const ModelConfigs& configs);
  // The labels that are named move, and the others stay. With neither versions nor labels, the
  // model has the policy of the flags or the file again, or else serves the latest.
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
  // None is superseded.
  ModelEdits edits_;
};

template <typename Value>
std::optional<Value> Lookup(const std::map<std::string, Value>& map, const std::string& name) {
  const auto found = map.find(name);
  return found != map.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_CONFIG_MODEL_LIST_H_
