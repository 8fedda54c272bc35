// load ADDRESS METHOD CALLERS CONNECTIONS SECONDS < REQUEST
//
// Keeps that many calls of one serialised request in flight, spread over the connections, and
// prints how many were answered, in how many seconds, the 99th percentile of their seconds, and
// how many were aborted. Any other failure ends the run.
// RunStream gets one stream on each connection.

#include <algorithm>
#include <chrono>
#include <deque>
#include <functional>
#include <iostream>
#include <iterator>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/generic/generic_stub.h"
#include "grpcpp/impl/proto_utils.h"
#include "partita/v1/partita.pb.h"

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
// The completion queue's tags point to these.
using Handler = std::function<void(bool ok)>;

// What the callers share. One thread drives them all, to leave the cores to the server.
struct Load {
  std::string method;
  grpc::ByteBuffer request;
  Clock::time_point end;
  grpc::CompletionQueue queue;
  int active_callers = 0;
  std::vector<Seconds> latencies;
  int64_t aborted = 0;
  std::string error;

  bool is_over() const { return Clock::now() >= end || !error.empty(); }
  void Check(const grpc::Status& status) {
    if (!status.ok()) error = "a call failed: " + status.error_message();
  }
};

// Waits for each reply before it sends the next request.
class UnaryCaller {
 public:
  UnaryCaller(Load& load, grpc::GenericStub& stub) : load_(load), stub_(stub) {
    ++load_.active_callers;
    Send();
  }

 private:
  void Send() {
    sent_ = Clock::now();
    call_.reset();
    context_ = std::make_unique<grpc::ClientContext>();
    call_ = stub_.PrepareUnaryCall(context_.get(), load_.method, load_.request, &load_.queue);
    call_->StartCall();
    call_->Finish(&reply_, &status_, &on_reply_);
  }

  void OnReply() {
    // Under load, TensorFlow's server now and then takes a request of its own for a duplicate.
    if (status_.error_code() == grpc::StatusCode::ABORTED) {
      ++load_.aborted;
    } else {
      load_.latencies.emplace_back(Clock::now() - sent_);
      load_.Check(status_);
    }
    if (load_.is_over()) {
      --load_.active_callers;
    } else {
      Send();
    }
  }

  Load& load_;
  grpc::GenericStub& stub_;
  std::unique_ptr<grpc::ClientContext> context_;
  std::unique_ptr<grpc::GenericClientAsyncResponseReader> call_;
  grpc::ByteBuffer reply_;
  grpc::Status status_;
  Clock::time_point sent_;
  Handler on_reply_ = [this](bool /*ok*/) { OnReply(); };
};

// Stays `depth` requests ahead of the replies.
class StreamCaller {
 public:
  StreamCaller(Load& load, grpc::GenericStub& stub, size_t depth)
      : load_(load), depth_(depth), call_(stub.PrepareCall(&context_, load.method, &load.queue)) {
    ++load_.active_callers;
    call_->StartCall(&on_written_);
    call_->Read(&reply_, &on_reply_);
  }

 private:
  void Send() {
    if (is_writing_ || is_closed_ || sent_.size() == depth_) return;
    is_writing_ = true;
    is_closed_ = load_.is_over();
    if (is_closed_) {
      call_->WritesDone(&on_written_);
      return;
    }
    sent_.push_back(Clock::now());
    call_->Write(load_.request, &on_written_);
  }

  void OnWritten(bool ok) {
    is_writing_ = false;
    if (ok) Send();
  }

  void OnReply(bool ok) {
    if (!ok) {
      is_closed_ = true;
      call_->Finish(&status_, &on_end_);
      return;
    }
    load_.latencies.emplace_back(Clock::now() - sent_.front());
    sent_.pop_front();
    partita::v1::RunStreamResponse reply;
    load_.Check(grpc::SerializationTraits<decltype(reply)>::Deserialize(&reply_, &reply));
    if (reply.has_failure()) load_.error = "a call failed: " + reply.failure().message();
    call_->Read(&reply_, &on_reply_);
    Send();
  }

  void OnEnd() {
    load_.Check(status_);
    --load_.active_callers;
  }

  Load& load_;
  const size_t depth_;
  grpc::ClientContext context_;
  const std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call_;
  grpc::ByteBuffer reply_;
  grpc::Status status_;
  std::deque<Clock::time_point> sent_;
  bool is_writing_ = true;
  bool is_closed_ = false;
  Handler on_written_ = [this](bool ok) { OnWritten(ok); };
  Handler on_reply_ = [this](bool ok) { OnReply(ok); };
  Handler on_end_ = [this](bool /*ok*/) { OnEnd(); };
};

std::shared_ptr<grpc::Channel> Connect(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  // Otherwise the channels would share one connection.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  auto channel = grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
  channel->WaitForConnected(std::chrono::system_clock::now() + std::chrono::seconds(10));
  return channel;
}

}  // namespace

int main(int argc, char** argv) {
  int callers = 0;
  int connections = 0;
  double seconds = 0;
  if (argc != 6 || !absl::SimpleAtoi(argv[3], &callers) ||
      !absl::SimpleAtoi(argv[4], &connections) || !absl::SimpleAtod(argv[5], &seconds) ||
      connections < 1 || callers < connections || seconds <= 0) {
    std::cerr << "usage: load ADDRESS METHOD CALLERS CONNECTIONS SECONDS < REQUEST\n";
    return 2;
  }
  const grpc::Slice request(std::string(std::istreambuf_iterator<char>(std::cin), {}));
  std::deque<grpc::GenericStub> stubs;
  for (int i = 0; i < connections; ++i) stubs.emplace_back(Connect(argv[1]));

  const Clock::time_point start = Clock::now();
  Load load{.method = argv[2],
            .request = grpc::ByteBuffer(&request, 1),
            .end = start + std::chrono::duration_cast<Clock::duration>(Seconds(seconds))};
  std::list<StreamCaller> streams;
  std::list<UnaryCaller> unary;
  if (load.method.ends_with("/RunStream")) {
    for (grpc::GenericStub& stub : stubs) streams.emplace_back(load, stub, callers / connections);
  } else {
    for (int i = 0; i < callers; ++i) unary.emplace_back(load, stubs[i % connections]);
  }
  void* tag = nullptr;
  bool ok = false;
  while (load.active_callers > 0 && load.queue.Next(&tag, &ok)) (*static_cast<Handler*>(tag))(ok);
  const Seconds elapsed = Clock::now() - start;
  load.queue.Shutdown();
  while (load.queue.Next(&tag, &ok)) {
  }

  if (!load.error.empty() || load.latencies.empty()) {
    std::cerr << (load.error.empty() ? "no call was answered" : load.error) << '\n';
    return 1;
  }
  std::ranges::sort(load.latencies);
  const size_t calls = load.latencies.size();
  std::cout << calls << ' ' << elapsed.count() << ' ' << load.latencies[calls * 99 / 100].count()
            << ' ' << load.aborted << '\n';
  return 0;
}
