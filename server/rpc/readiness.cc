#include "server/rpc/readiness.h"

#include "server/models/model_manager.h"
#include "tensor/errors.h"

namespace partita {

absl::Status ShuttingDown() { return absl::UnavailableError("the daemon is shutting down"); }

Readiness::Readiness(ModelManager& models, bool hides_names)
    : models_(models), hides_names_(hides_names) {
  models_.Observe([this] {
    const bool has_models = !models_.FindUnavailable();
    if (has_models_.exchange(has_models) != has_models) Notify();
  });
}

Readiness::~Readiness() {
  models_.Observe([] {});
}

absl::Status Readiness::Check() const {
  if (is_stopping_) return ShuttingDown();
  const std::optional<std::string> model = models_.FindUnavailable();
  if (!model) return absl::OkStatus();
  return Error(absl::StatusCode::kUnavailable, "no version of ",
               hides_names_ ? "some model" : "model '" + *model + "'", " is available");
}

void Readiness::NoteStopping() {
  is_stopping_ = true;
  Notify();
}

void Readiness::Notify() const {
  for (const std::shared_ptr<Observer>& observer : observers_.Live()) observer->Update();
}

}  // namespace partita
