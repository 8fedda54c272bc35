#ifndef PARTITA_SERVER_RUNTIME_RETRY_H_
#define PARTITA_SERVER_RUNTIME_RETRY_H_

#include <memory>
#include <span>
#include <string>

#include "server/state/transaction/request_log.h"
#include "server/state/transaction/transaction.h"

namespace partita {

// An idempotency key: the client's name for one request, by which a retry is recognised.
struct RequestId {
  RequestLog* log = nullptr;
  // Ids are unique within this container, and as durable as it is.
  std::string container;
  std::string id;
  // Identifies what is being called, so that reusing the id for something else is an error.
  std::string subject;
};

// Makes a call that may write idempotent. Its results are stored in the call's own commit, and a
// retry gets those instead of running again.
class RetryGuard {
 public:
  RetryGuard(const RequestId& request, std::span<const Tensor> args);

  const ResourceHandle& handle() const { return handle_; }

  // Returns the results of the earlier call with this id, or null if there was none. The pointer is
  // valid until the transaction ends.
  absl::StatusOr<const std::vector<Tensor>*> FindResults(Transaction& transaction);
  // Adds the results to the transaction, unless it has changed nothing.
  absl::Status Record(Transaction& transaction, std::span<const Tensor> results);
  // Adds the id to the request log. Call this after the transaction has committed.
  void Remember();

 private:
  const RequestId& request_;
  const ResourceHandle handle_;
  const uint32_t fingerprint_;
  std::shared_ptr<const ReplyState> recorded_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RUNTIME_RETRY_H_
