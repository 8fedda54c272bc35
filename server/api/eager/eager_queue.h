#ifndef PARTITA_SERVER_API_EAGER_EAGER_QUEUE_H_
#define PARTITA_SERVER_API_EAGER_EAGER_QUEUE_H_

#include "eager/eager.pb.h"
#include "google/protobuf/io/coded_stream.h"
#include "server/session/eager_context.h"

namespace partita {

// Whether an item of that kind frees a tensor, a function or a step.
bool IsRelease(int item_case);
// Whether a serialized EnqueueRequest holds only such items. It stops reading at the first other
// item.
bool HasOnlyReleases(google::protobuf::io::CodedInputStream& request);

// Carries out the items of an eager client's queue, for one request.
class EagerQueue {
 public:
  EagerQueue(Runtime& runtime, EagerContext& context, const CallContext& call)
      : runtime_(runtime), context_(context), call_(call) {}

  // May move data out of `item`.
  absl::Status Perform(tensorflow::eager::QueueItem& item,
                       tensorflow::eager::QueueResponse& response);

  // Runs the operation, and keeps its output i under the number `places[i]` or, if `places` is
  // empty, under i.
  absl::Status Execute(const tensorflow::eager::Operation& operation, std::span<const int> places,
                       Rendezvous::Step& step, tensorflow::eager::QueueResponse& response);

 private:
  absl::Status Register(tensorflow::eager::RegisterFunctionOp& item);
  absl::StatusOr<Tensor> Receive(const tensorflow::TensorProto& proto) const;
  absl::StatusOr<Tensor> Find(const tensorflow::eager::RemoteTensorHandle& handle) const;

  Runtime& runtime_;
  EagerContext& context_;
  const CallContext call_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_API_EAGER_EAGER_QUEUE_H_
