#include "server/state/resources/reply_codec.h"

#include <chrono>

#include "absl/base/no_destructor.h"
#include "server/state/resources/reply_state.h"
#include "server/state/resources/tensor_codec.h"
#include "tensor/errors.h"

namespace partita {
namespace {

class ReplyRecordCodec final : public ResourceCodec {
 public:
  absl::Status Write(const ResourceState& state, RecordWriter& out) const override {
    const auto& reply = static_cast<const ReplyState&>(state);
    WriteTag(ResourceTag::kReply, out);
    out.Number(reply.time.time_since_epoch().count());
    out.Number(reply.fingerprint);
    out.Number(reply.has_results ? 1 : 0);
    for (const Tensor& result : reply.results) WriteTensor(result, out);
    return absl::OkStatus();
  }

  absl::StatusOr<std::shared_ptr<const ResourceState>> Read(
      ResourceTag /*tag*/, RecordReader& in, Allocator& /*allocator*/) const override {
    auto reply = std::make_shared<ReplyState>();
    ASSIGN_OR_RETURN(const uint64_t seconds, in.Number());
    reply->time = std::chrono::sys_seconds(std::chrono::seconds(seconds));
    ASSIGN_OR_RETURN(reply->fingerprint, in.Number());
    ASSIGN_OR_RETURN(const uint64_t has_results, in.Number());
    reply->has_results = has_results != 0;
    while (in.remaining() > 0) {
      ASSIGN_OR_RETURN(reply->results.emplace_back(), ReadTensor(in, HostAllocator::Default()));
    }
    return reply;
  }
};

}  // namespace

const ResourceCodec& ReplyCodec() {
  static const absl::NoDestructor<ReplyRecordCodec> codec;
  return *codec;
}

}  // namespace partita
