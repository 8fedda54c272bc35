#include "server/runtime/uploads.h"

#include <algorithm>
#include <vector>

#include "tensor/errors.h"

namespace partita {

std::shared_ptr<Uploads::Upload> Uploads::Renew(const Key& key) {
  const std::lock_guard lock(mutex_);
  if (!is_started_) worker_.Start("partita-uploads", [this] { return DropIdle(); });
  is_started_ = true;
  if (uploads_.empty()) worker_.Wake();
  std::shared_ptr<Upload> upload =
      uploads_.try_emplace(key, std::make_shared<Upload>()).first->second;
  upload->expiry = Clock::now() + idle_time_;
  return upload;
}

Worker::Rest Uploads::DropIdle() {
  // Freed after the mutex is released.
  std::vector<std::shared_ptr<Upload>> dropped;
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  std::erase_if(uploads_, [&](const auto& entry) {
    const bool is_idle = entry.second->expiry <= now;
    if (is_idle) dropped.push_back(entry.second);
    return is_idle;
  });
  constexpr int kLooksPerIdleTime = 10;
  if (uploads_.empty()) return {.time = std::chrono::hours(24)};
  return {.time = idle_time_ / kLooksPerIdleTime};
}

absl::Status Uploads::Add(const Key& key, const TensorName& name, const Shape& shape,
                          int64_t offset, Tensor elements) {
  if (offset < 0 || elements.size() > shape.num_elements() - offset) {
    return InvalidArgument("a tensor of shape ", shape, " has no room for ", elements.size(),
                           " elements at ", offset);
  }
  const std::shared_ptr<Upload> upload = Renew(key);
  const std::lock_guard lock(upload->mutex);
  auto found = upload->tensors.find(name);
  if (offset > (found != upload->tensors.end() ? found->second.filled : 0)) {
    return NotFound("the elements before ", offset,
                    " were never sent, or the upload has expired or its container has moved");
  }
  if (found == upload->tensors.end()) {
    ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(allocator_, elements.dtype(), shape));
    found = upload->tensors.emplace(name, Partial{.tensor = std::move(tensor)}).first;
  }
  auto& [tensor, filled] = found->second;
  if (tensor.dtype() != elements.dtype() || tensor.shape() != shape) {
    return InvalidArgument("the piece is of ", elements.dtype(), shape, ", but the first was of ",
                           tensor.dtype(), tensor.shape());
  }
  if (elements.size() == 0) return absl::OkStatus();
  if (tensor.dtype() == DType::kString) {
    std::ranges::move(elements.mutable_values<std::string>(),
                      tensor.mutable_data<std::string>() + offset);
  } else {
    CopyElements(tensor.dtype(), elements.data(),
                 tensor.mutable_data() + offset * DTypeSize(tensor.dtype()), elements.size());
  }
  filled = std::max(filled, offset + elements.size());
  return absl::OkStatus();
}

Uploads::Tensors Uploads::Take(const Key& key) {
  std::unique_lock lock(mutex_);
  const auto entry = uploads_.extract(key);
  lock.unlock();
  Tensors whole;
  if (entry.empty()) return whole;
  const std::lock_guard upload_lock(entry.mapped()->mutex);
  // A late piece must find nothing to write to.
  for (auto& [name, partial] : std::exchange(entry.mapped()->tensors, {})) {
    if (partial.filled == partial.tensor.size()) whole.emplace(name, std::move(partial.tensor));
  }
  return whole;
}

}  // namespace partita
