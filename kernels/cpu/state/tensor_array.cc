// TensorFlow 1's TensorArray ops.

#include <map>

#include "kernels/cpu/control/tensor_list.h"
#include "kernels/cpu/state/variable.h"
#include "kernels/framework/kernel.h"
#include "kernels/framework/resource_access.h"
#include "tensor/reference_tracer.h"

namespace partita {
namespace {

// Each slot is written once and then read. An array of gradients adds up what is
// written to a slot instead.
class TensorArray final : public SimpleResource<TensorArray> {
 public:
  static constexpr ResourceKind kKind = TransientKind("TensorArray");

  struct Options {
    DType dtype = DType::kInvalid;
    PartialShape element_shape;
    bool grows = false;
    bool clears_after_read = true;
    bool has_one_shape = false;
    bool holds_gradients = false;
  };

  // Runs `use` on the first input's array. `dtype` is what the node takes it to hold, if anything.
  static absl::Status With(const KernelContext& context, DType dtype,
                           absl::FunctionRef<absl::Status(TensorArray&)> use) {
    ASSIGN_OR_RETURN(const std::shared_ptr<TensorArray> array,
                     context.resources().Change<TensorArray>(HandleOf(context, 0)));
    if (array->is_closed_) return InvalidArgument("the TensorArray is closed");
    if (dtype != DType::kInvalid && dtype != array->options_.dtype)
      return InvalidArgument("the TensorArray holds ", array->options_.dtype, ", not ", dtype);
    return use(*array);
  }

  explicit TensorArray(Options options) : options_(std::move(options)) {}

  void Trace(ReferenceTracer& tracer) const override {
    for (const Slot& slot : slots_) slot.value.Trace(tracer);
    for (const auto& [source, handle] : gradients_) tracer.AddShared(handle.target);
  }

  int64_t size() const { return std::ssize(slots_); }
  bool grows() const { return options_.grows; }
  const PartialShape& element_shape() const { return options_.element_shape; }

  absl::Status Resize(const KernelContext& context, int64_t size) {
    if (size < 0) return InvalidArgument("a TensorArray cannot have ", size, " items");
    RETURN_IF_ERROR(context.RequireMemory(size, sizeof(Slot) + kBytesPerItem));
    slots_.resize(size);
    return absl::OkStatus();
  }

  absl::Status NarrowElementShape(const PartialShape& shape) {
    ASSIGN_OR_RETURN(options_.element_shape, options_.element_shape.Merge(shape));
    return absl::OkStatus();
  }

  absl::Status Write(const KernelContext& context, int64_t index, Tensor value) {
    if (options_.grows && index >= size()) RETURN_IF_ERROR(Resize(context, index + 1));
    ASSIGN_OR_RETURN(Slot * slot, SlotAt(index));
    if (!options_.element_shape.Accepts(value.shape())) {
      return InvalidArgument("an item of shape ", value.shape(), " does not fit a TensorArray of ",
                             options_.element_shape);
    }
    if (slot->was_read) return InvalidArgument("item ", index, " has already been read");
    if (slot->shape && !options_.holds_gradients)
      return InvalidArgument("item ", index, " has already been written");
    if (slot->shape && *slot->shape != value.shape()) {
      return InvalidArgument("item ", index, " has shape ", *slot->shape, ", so one of shape ",
                             value.shape(), " cannot be added to it");
    }
    if (options_.has_one_shape) options_.element_shape = PartialShape(value.shape());
    slot->shape = value.shape();
    ASSIGN_OR_RETURN(slot->value,
                     slot->value.valid() ? SumOfItems(context, slot->value, value) : value);
    return absl::OkStatus();
  }

  // A slot with no value gives zeros.
  absl::StatusOr<Tensor> Read(const KernelContext& context, int64_t index) {
    ASSIGN_OR_RETURN(Slot * slot, SlotAt(index));
    if (slot->was_read && options_.clears_after_read)
      return InvalidArgument("item ", index, " was cleared when it was first read");
    if (!slot->value.valid()) {
      if (!slot->shape) slot->shape = options_.element_shape.AsShape();
      if (!slot->shape) {
        return InvalidArgument("item ", index,
                               " was never written, and its shape is known only as ",
                               options_.element_shape);
      }
      ASSIGN_OR_RETURN(slot->value,
                       Tensor::Zeros(context.allocator(), options_.dtype, *slot->shape));
    }
    slot->was_read = true;
    return options_.clears_after_read ? std::exchange(slot->value, Tensor()) : slot->value;
  }

  // Each call of tf.gradients is a `source`, and has an array of its own, whose
  // items have `prefix` before the shapes of this one's.
  absl::StatusOr<ResourceHandle> Gradients(const KernelContext& context, const std::string& source,
                                           const Dims& prefix) {
    if (const auto known = gradients_.find(source); known != gradients_.end()) return known->second;
    if (order_ == kMaxGradientOrder) return ResourceExhausted("gradients are nested too deeply");
    options_.grows = false;
    Options options = {
        .dtype = options_.dtype, .has_one_shape = options_.has_one_shape, .holds_gradients = true};
    if (options_.element_shape.has_rank()) {
      ASSIGN_OR_RETURN(options.element_shape,
                       PartialShape::Create(Join(prefix, options_.element_shape.dims())));
    }
    auto gradients = std::make_shared<TensorArray>(std::move(options));
    gradients->order_ = order_ + 1;
    RETURN_IF_ERROR(gradients->Resize(context, size()));
    for (int64_t i = 0; i < size(); ++i) {
      if (!slots_[i].shape) continue;
      ASSIGN_OR_RETURN(gradients->slots_[i].shape,
                       Shape::Create(Join(prefix, slots_[i].shape->dims())));
    }
    return gradients_[source] = context.resources().NewAnonymous(kKind.name, std::move(gradients));
  }

  void Close() {
    slots_.clear();
    is_closed_ = true;
  }

 private:
  // Freeing an array frees its gradients, and so recurses.
  static constexpr int kMaxGradientOrder = 100;

  struct Slot {
    Tensor value;
    // Set by a write, and kept when the value is cleared.
    std::optional<Shape> shape;
    bool was_read = false;
  };

  absl::StatusOr<Slot*> SlotAt(int64_t index) {
    if (index >= 0 && index < size()) return &slots_[index];
    return InvalidArgument("index ", index, " is not within a TensorArray of ", size(), " items");
  }

  Options options_;
  std::vector<Slot> slots_;
  std::map<std::string, ResourceHandle> gradients_;
  int order_ = 0;
  bool is_closed_ = false;
};

// Sets the last output, which only orders the ops.
absl::Status SetFlow(KernelContext& context) {
  ASSIGN_OR_RETURN(context.output(context.num_outputs() - 1),
                   Tensor::Zeros(context.allocator(), DType::kFloat32, {}));
  return absl::OkStatus();
}

// TensorFlow's graphs expect a TensorArray's handle to have two elements.
absl::Status SetHandleAndFlow(KernelContext& context, const ResourceHandle& array) {
  RETURN_IF_ERROR(context.AllocateOutput(0, {2}));
  std::ranges::fill(context.output(0).mutable_values<ResourceHandle>(), array);
  return SetFlow(context);
}

absl::Status New(const TensorArray::Options& options, KernelContext& context) {
  auto array = std::make_shared<TensorArray>(options);
  RETURN_IF_ERROR(array->Resize(context, context.input(0).scalar<int32_t>()));
  return SetHandleAndFlow(
      context, context.resources().NewAnonymous(TensorArray::kKind.name, std::move(array)));
}

absl::Status Gradients(const std::string& source, KernelContext& context) {
  const Dims prefix = context.num_inputs() > 2 ? Integers(context.input(2)) : Dims();
  return TensorArray::With(context, DType::kInvalid, [&](TensorArray& array) -> absl::Status {
    ASSIGN_OR_RETURN(const ResourceHandle gradients, array.Gradients(context, source, prefix));
    return SetHandleAndFlow(context, gradients);
  });
}

absl::Status Close(KernelContext& context) {
  return TensorArray::With(context, DType::kInvalid, [](TensorArray& array) {
    array.Close();
    return absl::OkStatus();
  });
}

absl::Status Write(KernelContext& context) {
  RETURN_IF_ERROR(SetFlow(context));
  return TensorArray::With(context, context.input(2).dtype(), [&](TensorArray& array) {
    return array.Write(context, context.input(1).scalar<int32_t>(), context.TakeInput(2));
  });
}

absl::Status ScatterArrayItems(KernelContext& context) {
  RETURN_IF_ERROR(SetFlow(context));
  const Tensor& rows = context.input(2);
  return TensorArray::With(context, rows.dtype(), [&](TensorArray& array) -> absl::Status {
    for (int64_t i = 0; i < rows.dim(0); ++i)
      RETURN_IF_ERROR(array.Write(context, context.input(1).data<int32_t>()[i], RowOf(rows, i)));
    return absl::OkStatus();
  });
}

absl::Status Split(KernelContext& context) {
  RETURN_IF_ERROR(SetFlow(context));
  ASSIGN_OR_RETURN(const std::vector<Tensor> parts,
                   SplitRows(context, context.input(1), context.input(2).values<int64_t>()));
  const int64_t count = std::ssize(parts);
  return TensorArray::With(
      context, context.input(1).dtype(), [&](TensorArray& array) -> absl::Status {
        if (array.grows() ? count < array.size() : count != array.size())
          return InvalidArgument("there are ", count, " lengths for ", array.size(), " items");
        for (int64_t i = 0; i < count; ++i) RETURN_IF_ERROR(array.Write(context, i, parts[i]));
        return absl::OkStatus();
      });
}

absl::Status ArraySize(KernelContext& context) {
  RETURN_IF_ERROR(context.AllocateOutput(0, {}));
  return TensorArray::With(context, DType::kInvalid, [&](TensorArray& array) {
    *context.output(0).mutable_data<int32_t>() = static_cast<int32_t>(array.size());
    return absl::OkStatus();
  });
}

absl::Status ReadArrayItem(KernelContext& context) {
  return TensorArray::With(
      context, context.output_dtype(0), [&](TensorArray& array) -> absl::Status {
        ASSIGN_OR_RETURN(context.output(0),
                         array.Read(context, context.input(1).scalar<int32_t>()));
        return absl::OkStatus();
      });
}

absl::Status Gather(const PartialShape& element_shape, KernelContext& context) {
  const std::span<const int32_t> indices = context.input(1).values<int32_t>();
  RETURN_IF_ERROR(context.RequireMemory(std::ssize(indices), kBytesPerItem));
  return TensorArray::With(context, context.output_dtype(0),
                           [&](TensorArray& array) -> absl::Status {
                             RETURN_IF_ERROR(array.NarrowElementShape(element_shape));
                             std::vector<Tensor> values(indices.size());
                             std::vector<const Tensor*> items(indices.size());
                             for (size_t i = 0; i < indices.size(); ++i) {
                               ASSIGN_OR_RETURN(values[i], array.Read(context, indices[i]));
                               items[i] = &values[i];
                             }
                             return StackItems(context, array.element_shape(), items);
                           });
}

absl::Status Concat(const PartialShape& element_shape, KernelContext& context) {
  return TensorArray::With(context, context.output_dtype(0),
                           [&](TensorArray& array) -> absl::Status {
                             ItemTree items;
                             while (items.size() < array.size()) {
                               ASSIGN_OR_RETURN(Tensor item, array.Read(context, items.size()));
                               items.Append(std::move(item));
                             }
                             return ConcatItems(context, items, element_shape, {});
                           });
}

absl::StatusOr<Kernel> MakeNew(const OpContext& op) {
  const Attrs& attrs = op.attrs();
  return MakeKernel(New, {.dtype = attrs.Type("dtype"),
                          .element_shape = attrs.ShapeAttr("element_shape"),
                          .grows = attrs.Bool("dynamic_size"),
                          .clears_after_read = attrs.Bool("clear_after_read"),
                          .has_one_shape = attrs.Bool("identical_element_shapes")});
}

absl::StatusOr<Kernel> MakeGradients(const OpContext& op) {
  return MakeKernel(Gradients, op.attrs().String("source"));
}

absl::StatusOr<Kernel> MakeArrayGather(const OpContext& op) {
  return MakeKernel(Gather, op.attrs().ShapeAttr("element_shape"));
}

absl::StatusOr<Kernel> MakeConcat(const OpContext& op) {
  const PartialShape& row_shape = op.attrs().ShapeAttr("element_shape_except0");
  if (!row_shape.has_rank()) return MakeKernel(Concat, row_shape);
  ASSIGN_OR_RETURN(PartialShape element_shape,
                   PartialShape::Create(Join(Dims{-1}, row_shape.dims())));
  return MakeKernel(Concat, std::move(element_shape));
}

}  // namespace

void AddTensorArrayKernels(KernelRegistry& kernels) {
  kernels.Add("TensorArrayV3", MakeNew);
  kernels.Add("TensorArrayGradV3", MakeGradients);
  kernels.Add("TensorArrayGradWithShape", MakeGradients);
  kernels.Add("TensorArrayCloseV3", Close);
  kernels.Add("TensorArrayWriteV3", Write);
  kernels.Add("TensorArrayScatterV3", ScatterArrayItems);
  kernels.Add("TensorArraySplitV3", Split);
  kernels.Add("TensorArraySizeV3", ArraySize);
  kernels.Add("TensorArrayReadV3", ReadArrayItem);
  kernels.Add("TensorArrayGatherV3", MakeArrayGather);
  kernels.Add("TensorArrayConcatV3", MakeConcat);
}

}  // namespace partita
