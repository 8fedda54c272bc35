// Kernels for the Batch, Unbatch, Shuffle and Cache datasets, which keep several elements at once.

#include "kernels/cpu/data/dataset.h"
#include "kernels/framework/kernel.h"
#include "kernels/framework/resource_access.h"
#include "kernels/ops/random/philox.h"
#include "tensor/heap_guard.h"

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

absl::Status BatchElements(KernelContext& context) {
  ASSIGN_OR_RETURN(const DatasetRef source, AsDataset(context.input(0)));
  const int64_t size = context.input(1).scalar<int64_t>();
  const bool drops_rest = context.input(context.num_inputs() - 1).scalar<bool>();
  if (size <= 0) return InvalidArgument("the batch size must be above zero");
  int64_t count = source->cardinality;
  if (count > 0) count = count / size + (count % size != 0 && !drops_rest ? 1 : 0);
  const auto step = [=](DatasetCursor& cursor, const KernelEnv& env) -> NextElement {
    std::vector<Element> rows;
    while (std::ssize(rows) < size) {
      ASSIGN_OR_RETURN(std::optional<Element> next, cursor.NextOf(0, env));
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
  return SetDataset(context, {.cardinality = count, .start = SteppingOverInput(step)});
}

absl::StatusOr<int64_t> CountRows(const Element& batch) {
  for (const Tensor& tensor : batch) {
    if (tensor.rank() == 0 || tensor.dim(0) != batch[0].dim(0))
      return InvalidArgument("every component of a batch must have the same number of rows");
  }
  return batch.empty() ? 0 : batch[0].dim(0);
}

absl::Status Unbatch(KernelContext& context) {
  RETURN_IF_ERROR(AsDataset(context.input(0)).status());
  auto step = [row = int64_t{0}, rows = int64_t{0}](DatasetCursor& cursor,
                                                    const KernelEnv& env) mutable -> NextElement {
    while (row == rows) {
      ASSIGN_OR_RETURN(std::optional<Element> next, cursor.NextOf(0, env));
      if (!next) return next;
      ASSIGN_OR_RETURN(rows, CountRows(*next));
      cursor.held = *std::move(next);
      row = 0;
    }
    return SliceElement(cursor.held, row++, env);
  };
  return SetDataset(context, {.start = SteppingOverInput(step)});
}

// One pass of a shuffle, which takes Philox's words one by one as TensorFlow does. The cursor's
// buffer is a ring, which has its full size by the time of the first draw.
class ShufflePass {
 public:
  ShufflePass(int64_t capacity, Philox words) : capacity_(capacity), words_(words) {}

  NextElement operator()(DatasetCursor& cursor, const KernelEnv& env) {
    ElementList& ring = cursor.buffer;
    const auto place = [&](int64_t index) { return (drawn_ + index) % ring.size(); };
    while (capacity_ == Dataset::kUnknown || count_ < capacity_) {
      ASSIGN_OR_RETURN(std::optional<Element> next, cursor.NextOf(0, env));
      if (!next) break;
      RETURN_IF_ERROR(ring.Set(drawn_ == 0 ? count_ : place(count_), *std::move(next)));
      ++count_;
    }
    if (count_ == 0) return std::nullopt;
    const int64_t index = words_.WordAt(drawn_) % count_;
    Element chosen = ring.Take(place(index));
    if (index > 0) RETURN_IF_ERROR(ring.Set(place(index), ring.Take(place(0))));
    ++drawn_;
    --count_;
    return chosen;
  }

 private:
  int64_t capacity_;
  Philox words_;
  int64_t drawn_ = 0;
  int64_t count_ = 0;
};

struct PassCount final : SimpleResource<PassCount> {
  static constexpr ResourceKind kKind = TransientKind("shuffle");

  uint64_t passes = 0;
};

absl::Status Shuffle(const bool& reshuffles, KernelContext& context) {
  ASSIGN_OR_RETURN(const DatasetRef source, AsDataset(context.input(0)));
  const int64_t capacity = context.input(1).scalar<int64_t>();
  if (capacity <= 0 && capacity != Dataset::kUnknown)
    return InvalidArgument("the buffer's size must be above zero");
  const RandomStream unseeded;
  const int64_t seed = context.input(2).scalar<int64_t>();
  const int64_t seed2 = context.input(3).scalar<int64_t>();
  const Philox words = seed == 0 && seed2 == 0
                           ? Philox::FromSeeds(unseeded.seed(), unseeded.seed2())
                           : Philox::FromSeeds(seed, seed2);
  if (!reshuffles) {
    return SetDataset(context, {.cardinality = source->cardinality,
                                .start = SteppingOverInput(ShufflePass(capacity, words))});
  }
  const auto start = [=](DatasetCursor& cursor,
                         const KernelEnv& env) -> absl::StatusOr<DatasetCursor::Step> {
    ASSIGN_OR_RETURN(const std::shared_ptr<PassCount> count,
                     env.resources->Change<PassCount>(cursor.dataset().shared));
    // Each pass is seeded with the next two words of the dataset's stream.
    const uint64_t first = 2 * count->passes++;
    RETURN_IF_ERROR(cursor.OpenInput(0, env));
    return ShufflePass(capacity, Philox::FromSeeds(words.WordAt(first), words.WordAt(first + 1)));
  };
  return SetDataset(context, {.cardinality = source->cardinality,
                              .start = start,
                              .shared = std::make_shared<PassCount>()});
}

absl::StatusOr<Kernel> MakeShuffle(const OpContext& op) {
  return MakeKernel(Shuffle, op.attrs().Bool("reshuffle_each_iteration"));
}

// The elements of a cached dataset. The first pass that reaches the end stores them.
struct CacheContent final : SimpleResource<CacheContent> {
  static constexpr ResourceKind kKind = TransientKind("cache");

  void Trace(ReferenceTracer& tracer) const override {
    if (elements) elements->Trace(tracer);
  }

  std::optional<ElementList> elements;
};

NextElement FillCache(DatasetCursor& cursor, const KernelEnv& env) {
  ASSIGN_OR_RETURN(std::optional<Element> next, cursor.NextOf(0, env));
  if (next) {
    RETURN_IF_ERROR(cursor.buffer.Set(cursor.buffer.size(), *next));
    return next;
  }
  ASSIGN_OR_RETURN(const std::shared_ptr<CacheContent> content,
                   env.resources->Change<CacheContent>(cursor.dataset().shared));
  if (!content->elements) content->elements = cursor.buffer;
  return next;
}

absl::StatusOr<DatasetCursor::Step> StartCached(DatasetCursor& cursor, const KernelEnv& env) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const CacheContent> content,
                   env.resources->Read<CacheContent>(cursor.dataset().shared));
  if (!content->elements) return SteppingOverInput(FillCache)(cursor, env);
  cursor.buffer = *content->elements;
  return [next = int64_t{0}](DatasetCursor& pass, const KernelEnv&) mutable -> NextElement {
    if (next == pass.buffer.size()) return std::nullopt;
    return pass.buffer[next++];
  };
}

absl::Status Cache(KernelContext& context) {
  ASSIGN_OR_RETURN(const DatasetRef source, AsDataset(context.input(0)));
  if (!context.input(1).scalar<std::string>().empty())
    return Unimplemented("a dataset can be cached in memory, but not in a file");
  return SetDataset(context, {.cardinality = source->cardinality,
                              .start = StartCached,
                              .shared = std::make_shared<CacheContent>()});
}

// Gives a handle that nothing uses, since the dataset that receives it keeps its state itself.
absl::Status UnusedHandle(KernelContext& context) {
  *context.output(0).mutable_data<ResourceHandle>() = {.target = std::make_shared<Resource>()};
  return absl::OkStatus();
}

}  // namespace

void AddDatasetOrderKernels(KernelRegistry& kernels) {
  kernels.Add("BatchDatasetV2", BatchElements);
  kernels.Add("ParallelBatchDataset", BatchElements);
  kernels.Add("UnbatchDataset", Unbatch);
  kernels.Add("ShuffleDataset", MakeShuffle);
  kernels.Add("ShuffleDatasetV3", MakeShuffle);
  kernels.Add("CacheDatasetV2", Cache);
  kernels.Add("DummySeedGenerator", UnusedHandle);
  kernels.Add("DummyMemoryCache", UnusedHandle);
}

}  // namespace partita
