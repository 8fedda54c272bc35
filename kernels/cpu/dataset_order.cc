// Datasets that keep several elements at once: batches, shuffles and caches.

#include <deque>
#include <mutex>

#include "kernels/cpu/dataset.h"
#include "kernels/cpu/families.h"
#include "kernels/ops/philox.h"
#include "kernels/tensor/heap_guard.h"

namespace partita {
namespace {

absl::StatusOr<Tensor> StackComponent(const std::vector<Element>& rows, size_t index,
                                      const KernelEnv& env) {
  const Tensor& first = rows[0][index];
  ASSIGN_OR_RETURN(const Shape shape,
                   Shape::Create(Join(Dims{std::ssize(rows)}, first.shape().dims())));
  ASSIGN_OR_RETURN(Tensor batch, Tensor::Allocate(*env.allocator, first.dtype(), shape));
  for (size_t row = 0; row < rows.size(); ++row) {
    if (rows[row].size() != rows[0].size())
      return InvalidArgument("cannot batch elements with different numbers of components");
    const Tensor& item = rows[row][index];
    if (item.dtype() != first.dtype() || item.shape() != first.shape()) {
      return InvalidArgument("cannot batch ", first.dtype(), first.shape(), " with ", item.dtype(),
                             item.shape(), " in component ", index);
    }
    RETURN_IF_ERROR(HeapGuard::Check());
    CopyElements(item.dtype(), item.data(), batch.mutable_data() + row * item.byte_size(),
                 item.size());
  }
  return batch;
}

absl::Status Batch(KernelContext& context) {
  ASSIGN_OR_RETURN(const DatasetRef source, AsDataset(context.input(0)));
  const int64_t size = context.input(1).scalar<int64_t>();
  const bool drops_rest = context.input(context.num_inputs() - 1).scalar<bool>();
  if (size <= 0) return InvalidArgument("the batch size must be above zero");
  int64_t count = source->cardinality;
  if (count > 0) count = count / size + (count % size != 0 && !drops_rest ? 1 : 0);
  return SetDataset(context, count, [=] {
    return [=, input = source->Open()](const KernelEnv& env) mutable -> NextElement {
      std::vector<Element> rows;
      while (std::ssize(rows) < size) {
        ASSIGN_OR_RETURN(std::optional<Element> next, input.Next(env));
        if (!next) break;
        rows.push_back(*std::move(next));
      }
      if (rows.empty() || (drops_rest && std::ssize(rows) < size)) return std::nullopt;
      Element batch(rows[0].size());
      for (size_t i = 0; i < batch.size(); ++i) {
        ASSIGN_OR_RETURN(batch[i], StackComponent(rows, i, env));
      }
      return batch;
    };
  });
}

absl::StatusOr<int64_t> CountRows(const Element& batch) {
  for (const Tensor& tensor : batch) {
    if (tensor.rank() == 0 || tensor.dim(0) != batch[0].dim(0))
      return InvalidArgument("every component of a batch must have the same number of rows");
  }
  return batch.empty() ? 0 : batch[0].dim(0);
}

absl::Status Unbatch(KernelContext& context) {
  ASSIGN_OR_RETURN(const DatasetRef source, AsDataset(context.input(0)));
  return SetDataset(context, Dataset::kUnknown, [=] {
    return [input = source->Open(), batch = Element(), row = int64_t{0},
            rows = int64_t{0}](const KernelEnv& env) mutable -> NextElement {
      while (row == rows) {
        ASSIGN_OR_RETURN(std::optional<Element> next, input.Next(env));
        if (!next) return next;
        ASSIGN_OR_RETURN(rows, CountRows(*next));
        batch = *std::move(next);
        row = 0;
      }
      return RowOf(batch, row++, env);
    };
  });
}

// Philox's words one by one, as TensorFlow's shuffle takes them.
class WordStream {
 public:
  WordStream(uint64_t seed, uint64_t seed2) : start_{.key = seed, .counter_high = seed2} {}

  uint32_t At(uint64_t position) const {
    return start_.After(position / 4).Current()[position % 4];
  }

 private:
  Philox start_;
};

class ShufflePass {
 public:
  ShufflePass(Cursor input, int64_t capacity, WordStream words)
      : input_(std::move(input)), capacity_(capacity), words_(words) {}

  NextElement operator()(const KernelEnv& env) {
    while (capacity_ == Dataset::kUnknown || std::ssize(buffer_) < capacity_) {
      ASSIGN_OR_RETURN(std::optional<Element> next, input_.Next(env));
      if (!next) break;
      buffer_.push_back(*std::move(next));
    }
    if (buffer_.empty()) return std::nullopt;
    std::swap(buffer_.front(), buffer_[words_.At(drawn_++) % buffer_.size()]);
    Element chosen = std::move(buffer_.front());
    buffer_.pop_front();
    return chosen;
  }

 private:
  Cursor input_;
  int64_t capacity_;
  WordStream words_;
  uint64_t drawn_ = 0;
  std::deque<Element> buffer_;
};

absl::Status Shuffle(const bool& reshuffles, KernelContext& context) {
  ASSIGN_OR_RETURN(const DatasetRef source, AsDataset(context.input(0)));
  const int64_t capacity = context.input(1).scalar<int64_t>();
  if (capacity <= 0 && capacity != Dataset::kUnknown)
    return InvalidArgument("the buffer's size must be above zero");
  const auto passes = std::make_shared<RandomStream>();
  const int64_t seed = context.input(2).scalar<int64_t>();
  const int64_t seed2 = context.input(3).scalar<int64_t>();
  const WordStream words = seed == 0 && seed2 == 0 ? WordStream(passes->seed(), passes->seed2())
                                                   : WordStream(seed, seed2);
  return SetDataset(context, source->cardinality, [=, reshuffles = reshuffles] {
    // Two words are the seeds of each pass.
    const uint64_t first = passes->Reserve(2);
    return ShufflePass(source->Open(), capacity,
                       reshuffles ? WordStream(words.At(first), words.At(first + 1)) : words);
  });
}

absl::StatusOr<Kernel> MakeShuffle(const OpContext& op) {
  return MakeKernel(Shuffle, op.attrs().Bool("reshuffle_each_iteration"));
}

// The first pass that reaches the end fills it.
struct CacheContent {
  std::mutex mutex;
  std::shared_ptr<const std::vector<Element>> elements;
};

Cursor::Step OpenCached(const Dataset& source, const std::shared_ptr<CacheContent>& content) {
  std::unique_lock lock(content->mutex);
  if (content->elements != nullptr) {
    return
        [elements = content->elements, next = size_t{0}](const KernelEnv&) mutable -> NextElement {
          if (next == elements->size()) return std::nullopt;
          return (*elements)[next++];
        };
  }
  lock.unlock();
  return [content, input = source.Open(),
          seen = std::vector<Element>()](const KernelEnv& env) mutable -> NextElement {
    ASSIGN_OR_RETURN(std::optional<Element> next, input.Next(env));
    if (next) return seen.emplace_back(*std::move(next));
    const std::lock_guard filling(content->mutex);
    if (content->elements == nullptr)
      content->elements = std::make_shared<const std::vector<Element>>(std::move(seen));
    return next;
  };
}

absl::Status Cache(KernelContext& context) {
  ASSIGN_OR_RETURN(const DatasetRef source, AsDataset(context.input(0)));
  if (!context.input(1).scalar<std::string>().empty())
    return Unimplemented("a dataset can be cached in memory, but not in a file");
  return SetDataset(context, source->cardinality,
                    [source, content = std::make_shared<CacheContent>()] {
                      return OpenCached(*source, content);
                    });
}

// The dataset that is given the handle keeps the state itself.
absl::Status UnusedHandle(KernelContext& context) {
  *context.output(0).mutable_data<ResourceHandle>() = {.target = std::make_shared<Resource>()};
  return absl::OkStatus();
}

}  // namespace

void AddDatasetOrderKernels(KernelRegistry& kernels) {
  kernels.Add("BatchDatasetV2", Batch);
  kernels.Add("ParallelBatchDataset", Batch);
  kernels.Add("UnbatchDataset", Unbatch);
  kernels.Add("ShuffleDataset", MakeShuffle);
  kernels.Add("ShuffleDatasetV3", MakeShuffle);
  kernels.Add("CacheDatasetV2", Cache);
  kernels.Add("DummySeedGenerator", UnusedHandle);
  kernels.Add("DummyMemoryCache", UnusedHandle);
}

}  // namespace partita
