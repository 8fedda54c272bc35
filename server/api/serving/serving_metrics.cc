#include "server/api/serving/serving_metrics.h"

#include <mutex>
#include <set>

#include "absl/strings/ascii.h"
#include "prometheus/counter.h"
#include "prometheus/histogram.h"
#include "prometheus/registry.h"
#include "prometheus/text_serializer.h"
#include "server/api/metric_values.h"

namespace partita {
namespace {

using prometheus::Counter;
using prometheus::Family;
using prometheus::Histogram;

Histogram::BucketBoundaries Exponential(double first, double factor, int count) {
  Histogram::BucketBoundaries bounds = {first};
  while (std::ssize(bounds) < count) bounds.push_back(bounds.back() * factor);
  return bounds;
}

double Micros(std::chrono::nanoseconds time) { return 1e6 * Seconds(time); }

}  // namespace

struct ServingMetrics::Families {
  Family<Counter>& NewCounter(const char* name, const char* help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
  }
  Family<Histogram>& NewHistogram(const char* name, const char* help) {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(registry);
  }

  // Bounds the number of series, since models may come and go without end while their series stay.
  bool HasRoomFor(const InferenceRecord& record) {
    constexpr size_t kMaxSignatures = 1000;
    std::pair key(record.model, record.signature);
    const std::lock_guard lock(mutex);
    if (signatures.size() >= kMaxSignatures) return signatures.contains(key);
    signatures.insert(std::move(key));
    return true;
  }

  std::mutex mutex;
  std::set<std::pair<std::string, std::string>> signatures;
  prometheus::Registry registry;

  // TensorFlow Serving's buckets, so that dashboards can mix the two.
  const Histogram::BucketBoundaries micros = Exponential(10, 1.8, 33);
  const Histogram::BucketBoundaries queue_micros = Exponential(100, 1.2, 52);
  const Histogram::BucketBoundaries counts = Exponential(1, 2, 15);
  const Histogram::BucketBoundaries seconds = Exponential(1e-4, 2, 20);

  Family<Counter>& requests = NewCounter(":tensorflow:serving:request_count", "Requests.");
  Family<Histogram>& latency =
      NewHistogram(":tensorflow:serving:request_latency", "Microseconds of a request.");
  Family<Histogram>& runtime =
      NewHistogram(":tensorflow:serving:runtime_latency", "Microseconds of running the graph.");
  Family<Histogram>& queuing = NewHistogram(":tensorflow:serving:batching_session:queuing_latency",
                                            "Microseconds of waiting for a batch.");
  Family<Histogram>& examples =
      NewHistogram(":tensorflow:serving:request_example_counts", "Examples in a request.");
  Family<Counter>& example_total =
      NewCounter(":tensorflow:serving:request_example_count_total", "Examples.");

  Family<Counter>& signature_requests =
      NewCounter("partita_signature_requests_total", "Requests, by signature.");
  Family<Histogram>& signature_latency =
      NewHistogram("partita_signature_latency_seconds", "The time of a request that succeeded.");
  Family<Histogram>& signature_queue =
      NewHistogram("partita_signature_queue_seconds", "Its wait for a thread and for a batch.");
  Family<Histogram>& signature_batch =
      NewHistogram("partita_signature_batch_rows", "The rows of the batch that it ran in.");
};

ServingMetrics::ServingMetrics() : families_(std::make_unique<Families>()) {}
ServingMetrics::~ServingMetrics() = default;

void ServingMetrics::Record(const InferenceRecord& record) {
  Families& all = *families_;
  const bool is_named = all.HasRoomFor(record);
  const std::string model = is_named ? LabelOf(record.model) : "";
  const std::string signature = is_named ? LabelOf(record.signature) : "";
  const std::string status = absl::StatusCodeToString(record.code);
  all.requests.Add({{"model_name", model}, {"status", status}}).Increment();
  all.signature_requests.Add({{"model", model}, {"signature", signature}, {"status", status}})
      .Increment();
  if (record.code != absl::StatusCode::kOk) return;

  const std::string api(record.api);
  const InferenceCall& inference = record.inference;
  all.latency
      .Add({{"model_name", model},
            {"API", record.is_rest ? absl::AsciiStrToLower(api) : api},
            {"entrypoint", record.is_rest ? "REST" : "GRPC"}},
           all.micros)
      .Observe(Micros(record.latency));
  all.runtime.Add({{"model_name", model}, {"API", api}, {"runtime", "TF1"}}, all.micros)
      .Observe(Micros(inference.run_time));
  if (record.examples > 0) {
    all.examples.Add({{"model", model}}, all.counts).Observe(static_cast<double>(record.examples));
    all.example_total.Add({{"model", model}}).Increment(static_cast<double>(record.examples));
  }
  const prometheus::Labels own = {{"model", model}, {"signature", signature}};
  all.signature_latency.Add(own, all.seconds).Observe(Seconds(record.latency));
  all.signature_queue.Add(own, all.seconds)
      .Observe(Seconds(record.wait_for_thread + inference.batching.queue_time));
  if (inference.batching.rows == 0) return;
  all.signature_batch.Add(own, all.counts).Observe(static_cast<double>(inference.batching.rows));
  all.queuing.Add({{"thread_pool_name", "batch_threads"}}, all.queue_micros)
      .Observe(Micros(inference.batching.queue_time));
}

std::string ServingMetrics::Export() const {
  return prometheus::TextSerializer().Serialize(families_->registry.Collect());
}

}  // namespace partita
