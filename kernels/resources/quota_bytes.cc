#include "kernels/resources/quota_bytes.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "kernels/ops/sparse/ragged.h"

namespace partita {
namespace {

// The estimate for a length, a tag or a dimension.
constexpr int64_t kBytesPerNumber = 4;

int64_t Sum(int64_t a, int64_t b) {
  return std::min(a + std::min(b, kMaxQuotaBytes), kMaxQuotaBytes);
}

// Measures a tensor, and remembers the size of each part that may be shared. It recurses no deeper
// than CompositeVariant::kMaxDepth.
class QuotaMeter {
 public:
  int64_t OfElements(const Tensor& tensor) {
    if (IsPlain(tensor.dtype())) return Sum(0, static_cast<int64_t>(tensor.byte_size()));
    return Once(tensor.data(), tensor.size(), [&] {
      int64_t bytes = 0;
      for (int64_t i = 0; i < tensor.size(); ++i)
        bytes = Sum(bytes, kBytesPerNumber + OfElement(tensor, i));
      return bytes;
    });
  }

 private:
  int64_t OfElement(const Tensor& tensor, int64_t index) {
    if (tensor.dtype() == DType::kString) return std::ssize(tensor.data<std::string>()[index]);
    if (tensor.dtype() == DType::kResource) {
      const ResourceHandle& handle = tensor.data<ResourceHandle>()[index];
      return std::ssize(handle.container) + std::ssize(handle.name);
    }
    const auto* bag = dynamic_cast<const CompositeVariant*>(tensor.data<Variant>()[index].get());
    return bag != nullptr ? Once(bag, -1, [&] { return OfBag(*bag); }) : 0;
  }

  int64_t OfBag(const CompositeVariant& bag) {
    // An item that was never set takes a byte.
    int64_t bytes = Sum(0, bag.items.size());
    const auto add = [&](int64_t /*index*/, const Tensor& item) {
      bytes = Sum(bytes, kBytesPerNumber * (1 + item.rank()) + OfElements(item));
      return absl::OkStatus();
    };
    bag.items.ForEachSet(add).IgnoreError();
    if (const auto* ragged = dynamic_cast<const RaggedValue*>(&bag)) {
      for (const Tensor& splits : ragged->splits) add(0, splits).IgnoreError();
    }
    return bytes;
  }

  int64_t Once(const void* address, int64_t count, absl::FunctionRef<int64_t()> measure) {
    const std::pair key(address, count);
    if (const auto found = known_.find(key); found != known_.end()) return found->second;
    const int64_t bytes = measure();
    known_.emplace(key, bytes);
    return bytes;
  }

  absl::flat_hash_map<std::pair<const void*, int64_t>, int64_t> known_;
};

}  // namespace

int64_t QuotaBytesOf(const Tensor& tensor) { return QuotaMeter().OfElements(tensor); }

}  // namespace partita
