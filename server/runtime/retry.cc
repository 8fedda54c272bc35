#include "server/runtime/retry.h"

#include "formats/io/bytes.h"
#include "tensor/errors.h"

namespace partita {
namespace {

// The fingerprint is stored, so its layout must stay the same from one release to the next.
uint32_t Fingerprint(std::string_view subject, std::span<const Tensor> args) {
  uint32_t crc = 0;
  const auto add = [&](std::string_view bytes) {
    std::string length;
    AppendVarint(bytes.size(), length);
    crc = Crc32c(bytes, Crc32c(length, crc));
  };
  add(subject);
  for (const Tensor& arg : args) {
    std::string form;
    AppendVarint(static_cast<uint64_t>(arg.dtype()), form);
    for (const int64_t size : arg.shape().dims()) AppendVarint(size, form);
    add(form);
    if (IsPlain(arg.dtype())) {
      add(arg.bytes());
    } else if (arg.dtype() == DType::kString) {
      for (const std::string& text : arg.values<std::string>()) add(text);
    } else if (arg.dtype() == DType::kResource) {
      for (const ResourceHandle& handle : arg.values<ResourceHandle>()) add(handle.name);
    }
  }
  return crc;
}

}  // namespace

RetryGuard::RetryGuard(const RequestId& request, std::span<const Tensor> args)
    : request_(request),
      handle_(request.log->HandleOf(request.container, request.id)),
      fingerprint_(Fingerprint(request.subject, args)) {}

absl::StatusOr<const std::vector<Tensor>*> RetryGuard::FindResults(Transaction& transaction) {
  recorded_ = nullptr;
  ASSIGN_OR_RETURN(const ResourceState* state, transaction.ReadState(handle_));
  if (state == nullptr && !request_.log->WasCrowdedOut(handle_)) return nullptr;
  const auto* reply = dynamic_cast<const ReplyState*>(state);
  if (reply != nullptr && reply->fingerprint != fingerprint_) {
    return InvalidArgument("request id '", request_.id,
                           "' was used for another function or other arguments");
  }
  if (reply == nullptr || !reply->has_results) {
    return AlreadyExists(
        "request '", request_.id,
        "' has been applied, but its results were too large to keep, have made room for "
        "others, or are lost");
  }
  return &reply->results;
}

absl::Status RetryGuard::Record(Transaction& transaction, std::span<const Tensor> results) {
  if (!transaction.has_changes()) return absl::OkStatus();
  ASSIGN_OR_RETURN(recorded_, ReplyState::Of(fingerprint_, results));
  return transaction.ReplaceState(handle_, recorded_);
}

void RetryGuard::Remember() {
  if (recorded_ != nullptr) request_.log->Remember(handle_, recorded_);
}

}  // namespace partita
