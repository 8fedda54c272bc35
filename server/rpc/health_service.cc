#include "server/rpc/health_service.h"

#include <map>
#include <mutex>
#include <optional>

#include "grpcpp/impl/proto_utils.h"
#include "grpcpp/server_context.h"
#include "serving/health.pb.h"

namespace partita {
namespace {

using grpc::ByteBuffer;
using HealthRequest = grpc::health::v1::HealthCheckRequest;
using HealthResponse = grpc::health::v1::HealthCheckResponse;
using Serializer = grpc::SerializationTraits<google::protobuf::Message>;

// What the service name in a request asks about.
enum class Subject : uint8_t { kUnknown, kLiveness, kModels, kOtherService };

HealthResponse::ServingStatus StatusOf(Subject subject, bool is_ready, bool is_stopping) {
  if (subject == Subject::kUnknown) return HealthResponse::SERVICE_UNKNOWN;
  const bool is_serving =
      subject == Subject::kLiveness || (subject == Subject::kModels ? is_ready : !is_stopping);
  return is_serving ? HealthResponse::SERVING : HealthResponse::NOT_SERVING;
}

ByteBuffer Encode(HealthResponse::ServingStatus status) {
  HealthResponse response;
  response.set_status(status);
  const grpc::Slice bytes(response.SerializeAsString());
  return {&bytes, 1};
}

// The reactor of one Watch call, which sends the status whenever it changes.
class HealthWatch final : public grpc::ServerWriteReactor<ByteBuffer>,
                          public Readiness::Observer,
                          public Drain::Member {
 public:
  HealthWatch(Subject subject, const Readiness& readiness)
      : subject_(subject), readiness_(readiness) {}

  static HealthWatch* Start(Subject subject, Readiness& readiness, Drain& drain) {
    const auto watch = std::make_shared<HealthWatch>(subject, readiness);
    watch->self_ = watch;
    readiness.Add(watch);
    drain.Add(watch);
    watch->Update();
    return watch.get();
  }

  // Sends the status if it is new, and only then ends the call if that is due.
  void Update() override {
    std::unique_lock lock(mutex_);
    if (is_writing_ || is_finished_) return;
    const HealthResponse::ServingStatus status =
        StatusOf(subject_, readiness_.was_ready(), readiness_.is_stopping());
    if (std::exchange(sent_, status) != status) {
      is_writing_ = true;
      reply_ = Encode(status);
      lock.unlock();
      StartWrite(&reply_);
    } else if (is_ending_) {
      is_finished_ = true;
      lock.unlock();
      Finish({grpc::UNAVAILABLE, std::string(ShuttingDown().message())});
    }
  }

  bool TryFinish(bool /*is_late*/) override {
    End();
    return true;
  }

  void OnWriteDone(bool ok) override {
    {
      const std::lock_guard lock(mutex_);
      is_writing_ = false;
    }
    ok ? Update() : End();
  }

  void OnCancel() override { End(); }
  void OnDone() override { self_.reset(); }

 private:
  void End() {
    is_ending_ = true;
    Update();
  }

  const Subject subject_;
  const Readiness& readiness_;
  // Keeps the reactor alive until gRPC calls OnDone.
  std::shared_ptr<HealthWatch> self_;
  std::atomic<bool> is_ending_ = false;
  std::mutex mutex_;
  std::optional<HealthResponse::ServingStatus> sent_;
  ByteBuffer reply_;
  bool is_writing_ = false;
  bool is_finished_ = false;
};

class HealthService final : public RawService {
 public:
  HealthService(const std::vector<std::string>& services, Readiness& readiness, Drain& drain) {
    for (const std::string& name : services) {
      // The other services work without models, and the native one is needed to repair a model.
      const Subject subject =
          name.starts_with("tensorflow.serving.") ? Subject::kModels : Subject::kOtherService;
      subjects_[name] = subject;
      // TensorFlow Serving's probes leave the package out.
      subjects_[name.substr(name.rfind('.') + 1)] = subject;
    }
    AddUnary("/grpc.health.v1.Health/Check",
             [this, &readiness](Context* context, const ByteBuffer* request, ByteBuffer* reply) {
               const Subject subject = SubjectOf(*request);
               *reply = Encode(StatusOf(subject, readiness.Check().ok(), readiness.is_stopping()));
               grpc::ServerUnaryReactor* call = context->DefaultReactor();
               call->Finish(subject == Subject::kUnknown
                                ? grpc::Status(grpc::NOT_FOUND, "there is no such service")
                                : grpc::Status::OK);
               return call;
             });
    AddServerStream("/grpc.health.v1.Health/Watch",
                    [this, &readiness, &drain](Context* /*context*/, const ByteBuffer* request) {
                      return HealthWatch::Start(SubjectOf(*request), readiness, drain);
                    });
  }

 private:
  Subject SubjectOf(const ByteBuffer& bytes) const {
    constexpr size_t kMaxBytes = 4096;
    // Parsing empties a buffer.
    ByteBuffer copy = bytes;
    HealthRequest request;
    if (copy.Length() > kMaxBytes || !Serializer::Deserialize(&copy, &request).ok())
      return Subject::kUnknown;
    const auto found = subjects_.find(request.service());
    return found != subjects_.end() ? found->second : Subject::kUnknown;
  }

  std::map<std::string, Subject> subjects_ = {{"", Subject::kModels},
                                              {"liveness", Subject::kLiveness}};
};

}  // namespace

std::unique_ptr<RawService> MakeHealthService(const std::vector<std::string>& services,
                                              Readiness& readiness, Drain& drain) {
  return std::make_unique<HealthService>(services, readiness, drain);
}

}  // namespace partita
