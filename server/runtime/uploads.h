#ifndef PARTITA_SERVER_RUNTIME_UPLOADS_H_
#define PARTITA_SERVER_RUNTIME_UPLOADS_H_

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "server/cluster/worker.h"
#include "tensor/tensor.h"

namespace partita {

// Tensors that arrive in pieces, for a later request to take. They are never stored, and an upload
// whose client falls silent is dropped. Thread-safe.
class Uploads {
 public:
  struct Key {
    friend auto operator<=>(const Key&, const Key&) = default;

    std::string caller;
    std::string container;
    std::string upload;
  };
  // A resource's name, and whether the tensor has a table's keys.
  using TensorName = std::pair<std::string, bool>;
  using Tensors = std::map<TensorName, Tensor>;

  Uploads(Allocator& allocator, std::chrono::milliseconds idle_time)
      : allocator_(allocator), idle_time_(idle_time) {}

  // `elements` follow the first `offset` of a tensor of that shape. Nothing else may share them. A
  // piece may come again.
  absl::Status Add(const Key& key, const TensorName& name, const Shape& shape, int64_t offset,
                   Tensor elements);
  // Ends the upload, and gives those of its tensors that are whole.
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
