#ifndef PARTITA_SERVER_RPC_READINESS_H_
#define PARTITA_SERVER_RPC_READINESS_H_

#include <atomic>
#include <memory>

#include "absl/status/status.h"
#include "server/net/weak_set.h"

namespace partita {

// Declared in server/models/model_manager.h.
class ModelManager;

// Returns the status with which a stopping daemon refuses or ends a call.
absl::Status ShuttingDown();

// Whether the daemon should be sent calls, for /readyz and gRPC's health checks. Thread-safe.
class Readiness {
 public:
  class Observer {
   public:
    virtual ~Observer() = default;
    // Runs when the readiness may have changed. It must not block.
    virtual void Update() = 0;
  };

  // Health checks need no token, so a daemon that has tokens sets `hides_names` to keep its models'
  // names out of the answers.
  Readiness(ModelManager& models, bool hides_names);
  Readiness(const Readiness&) = delete;
  Readiness& operator=(const Readiness&) = delete;
  ~Readiness();

  // Fails if the daemon is stopping, or some model has no version available.
  absl::Status Check() const;
  // Returns what observers were last told, without looking at the models.
  bool was_ready() const { return has_models_ && !is_stopping_; }
  bool is_stopping() const { return is_stopping_; }

  // Reports the daemon as not ready from now on, although it may still take calls for a while.
  void NoteStopping();
  void Add(std::weak_ptr<Observer> observer) { observers_.Add(std::move(observer)); }

 private:
  void Notify() const;

  ModelManager& models_;
  const bool hides_names_;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<bool> has_models_ = false;
  WeakSet<Observer> observers_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_READINESS_H_
