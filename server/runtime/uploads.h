#ifndef PARTITA_SERVER_RUNTIME_UPLOADS_H_
#define PARTITA_SERVER_RUNTIME_UPLOADS_H_

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "server/device/worker.h"
#include "tensor/tensor.h"

namespace partita {

// Reassembles tensors that are uploaded in pieces, until a deployment takes them. They are kept
// only in memory, and an upload is dropped if its client falls silent. Thread-safe.
class Uploads {
 public:
  struct Key {
    friend auto operator<=>(const Key&, const Key&) = default;

    std::string caller;
    std::string container;
    std::string upload;
  };
  // A resource's name, and whether the tensor holds a table's keys.
  using TensorName = std::pair<std::string, bool>;
  using Tensors = std::map<TensorName, Tensor>;

  Uploads(Allocator& allocator, std::chrono::milliseconds idle_time)
      : allocator_(allocator), idle_time_(idle_time) {}

  // Adds the piece that starts at element `offset` of a tensor of that shape. The caller must hold
  // the only reference to `elements`. A piece may be sent again.
  absl::Status Add(const Key& key, const TensorName& name, const Shape& shape, int64_t offset,
                   Tensor elements);
  // Ends the upload, and returns those of its tensors that are complete.
  Tensors Take(const Key& key);

 private:
  using Clock = std::chrono::steady_clock;

  struct Partial {
    Tensor tensor;
    int64_t filled = 0;
  };
  struct Upload {
    // Guarded by the outer mutex.
    Clock::time_point expiry;
    std::mutex mutex;
    std::map<TensorName, Partial> tensors;
  };

  std::shared_ptr<Upload> Renew(const Key& key);
  Worker::Rest DropIdle();

  Allocator& allocator_;
  const std::chrono::milliseconds idle_time_;
  std::mutex mutex_;
  std::map<Key, std::shared_ptr<Upload>> uploads_;
  // The thread starts with the first upload.
  bool is_started_ = false;
  Worker worker_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RUNTIME_UPLOADS_H_
