#ifndef PARTITA_SERVER_RUNTIME_RETRY_H_
#define PARTITA_SERVER_RUNTIME_RETRY_H_

#include <memory>
#include <span>
#include <string>

#include "server/state/transaction/request_log.h"
#include "server/state/transaction/transaction.h"

namespace partita {

// A client's name for one request, by which a retry is recognised.
struct RequestId {
  RequestLog* log = nullptr;
  // Ids are unique within this container, and as durable as it is.
  std::string container;
  std::string id;
  // What is being called.
  std::string subject;
};

// Keeps one call that may write from being applied twice.
class RetryGuard {
 public:
  RetryGuard(const RequestId& request, std::span<const Tensor> args);

  const ResourceHandle& handle() const { return handle_; }

  // The results of the first time, or null if this is it. They are good until
  // the transaction ends.
  absl::StatusOr<const std::vector<Tensor>*> FindResults(Transaction& transaction);
  // Adds the results to the transaction, if that has changed anything.
  absl::Status Record(Transaction& transaction, std::span<const Tensor> results);
  // After the transaction has committed.
  void Remember();

 private:
  const RequestId& request_;
  const ResourceHandle handle_;
  const uint32_t fingerprint_;
  std::shared_ptr<const ReplyState> recorded_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RUNTIME_RETRY_H_
