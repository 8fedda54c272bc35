#ifndef PARTITA_SERVER_SESSION_RENDEZVOUS_H_
#define PARTITA_SERVER_SESSION_RENDEZVOUS_H_

#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "kernels/framework/cancellation.h"
#include "tensor/tensor.h"

namespace partita {

// TensorFlow's rendezvous, in which tensors from Send ops wait for the client that fetches them,
// and the client waits for tensors. A fetch names only a step, and may arrive before any other
// request for that step. Thread-safe.
class Rendezvous {
 public:
  // One step's tensors, by the key that Outbox::Send gets. They are freed when nobody holds the
  // step.
  class Step {
   public:
    void Put(std::map<std::string, Tensor> tensors);
    // Marks that nothing more will be sent, with the step's error if it has failed.
    void End(absl::Status outcome);
    // Waits for the tensor and removes it. Returns nothing if the step has succeeded without
    // sending it, as happens in a branch that is not taken.
    absl::StatusOr<std::optional<Tensor>> Take(const std::string& key,
                                               const Cancellation& cancellation);

   private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::map<std::string, Tensor> tensors_;
    std::optional<absl::Status> outcome_;
  };

  // Finds or creates a step. The rendezvous must outlive the result.
  std::shared_ptr<Step> Open(const std::string& owner, int64_t step);

 private:
  std::mutex mutex_;
  std::map<std::pair<std::string, int64_t>, std::weak_ptr<Step>> steps_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_SESSION_RENDEZVOUS_H_
