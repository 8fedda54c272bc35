// Lookup tables: creating and initialising them, and finding, inserting, removing and exporting
// keys.

#include <optional>

#include "formats/tensor/tensor_bytes.h"
#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/strided_copy.h"
#include "kernels/cpu/state/dense_table.h"
#include "kernels/cpu/state/table_file.h"
#include "kernels/cpu/state/variable.h"
#include "kernels/cpu/text/strings.h"
#include "kernels/framework/kernel.h"
#include "kernels/ops/state/variable.h"
#include "kernels/resources/table_state.h"
#include "tensor/interrupt.h"
#include "tensor/summary.h"

namespace partita {
namespace {

// The table of the first input. If it does not exist yet, `table` is null and `spec` is the one
// that the handle declares, if any.
struct TableView {
  const TableSpec* spec = nullptr;
  const Table* table = nullptr;
  // Null unless the handle is to a dense table.
  const DenseLayout* dense = nullptr;
};

absl::StatusOr<TableView> ViewOf(const KernelContext& context) {
  const ResourceHandle& handle = HandleOf(context, 0);
  const auto* declared = dynamic_cast<const TableSpec*>(handle.spec.get());
  ASSIGN_OR_RETURN(const Table* table, ReadTable(context.resources(), handle));
  TableView view{.spec = table != nullptr ? &table->spec() : declared, .table = table};
  if (declared == nullptr || !declared->dense) return view;
  if (view.spec->key_dtype != declared->key_dtype || view.spec->key_shape != declared->key_shape) {
    return InvalidArgument("table '", handle.name, "' has keys of ", view.spec->key_dtype,
                           view.spec->key_shape, ", not ", declared->key_dtype,
                           declared->key_shape);
  }
  view.dense = &*declared->dense;
  return view;
}

// Returns the shape of the batch of keys, which must be of the table's dtype.
absl::StatusOr<Shape> CheckKeys(const TableView& view, const TableSpec& spec, const Tensor& keys) {
  ASSIGN_OR_RETURN(Shape batch, spec.BatchShape(keys));
  if (view.dense != nullptr) RETURN_IF_ERROR(CheckNoMarkers(*view.dense, keys));
  return batch;
}

absl::Status CheckTypes(const KernelContext& context, const TableSpec& spec, DType key_dtype,
                        DType value_dtype) {
  if (spec.key_dtype == key_dtype && spec.value_dtype == value_dtype) return absl::OkStatus();
  return InvalidArgument("table '", HandleOf(context, 0).name, "' maps ", spec.key_dtype, " to ",
                         spec.value_dtype, ", not ", key_dtype, " to ", value_dtype);
}

// A mutable table that nothing has written yet is empty.
absl::StatusOr<TableView> ReadableView(const KernelContext& context, DType key_dtype,
                                       DType value_dtype) {
  ASSIGN_OR_RETURN(const TableView view, ViewOf(context));
  if (view.table == nullptr && (view.spec == nullptr || !view.spec->is_mutable)) {
    return FailedPrecondition("table '", HandleOf(context, 0).name, "' is not initialized");
  }
  RETURN_IF_ERROR(CheckTypes(context, *view.spec, key_dtype, value_dtype));
  return view;
}

// A table whose handle declares no spec takes one from its first keys and values.
absl::StatusOr<TableSpec> SpecForWriting(const KernelContext& context, const TableView& view,
                                         const Tensor& keys, const Tensor& values) {
  TableSpec spec;
  if (view.spec != nullptr) {
    spec = *view.spec;
  } else {
    spec.key_dtype = keys.dtype();
    spec.value_dtype = values.dtype();
    spec.value_shape = values.shape().From(std::min(keys.rank(), values.rank()));
  }
  RETURN_IF_ERROR(CheckTypes(context, spec, keys.dtype(), values.dtype()));
  ASSIGN_OR_RETURN(const Shape batch, CheckKeys(view, spec, keys));
  const Dims wanted = Join(batch.dims(), spec.value_shape.dims());
  if (values.shape().dims() != wanted) {
    return InvalidArgument("the values must have shape ", DimsToString(wanted), ", but have shape ",
                           values.shape());
  }
  RETURN_IF_ERROR(context.RequireMemory(
      1, (view.table != nullptr ? view.table->byte_size() : 0) + batch.num_elements() * 128));
  return spec;
}

absl::Status Immutable(const KernelContext& context) {
  return FailedPrecondition("table '", HandleOf(context, 0).name,
                            "' cannot change once it is initialized");
}

struct NewTable {
  std::shared_ptr<const TableSpec> spec;
  std::string container;
  // Empty for an anonymous table.
  std::string name;
};

absl::Status OutputTableHandle(const NewTable& table, KernelContext& context) {
  ResourceHandle& handle = *context.output(0).mutable_data<ResourceHandle>() =
      table.name.empty() ? context.resources().NewAnonymous("anonymous")
                         : ResourceHandle{.container = table.container, .name = table.name};
  handle.spec = table.spec;
  return absl::OkStatus();
}

absl::Status Find(KernelContext& context) {
  const Tensor& keys = context.input(1);
  const Tensor& fallback = context.input(2);
  ASSIGN_OR_RETURN(const TableView view, ReadableView(context, keys.dtype(), fallback.dtype()));
  const Shape& value_shape = view.spec->value_shape;
  ASSIGN_OR_RETURN(const Shape batch, CheckKeys(view, *view.spec, keys));
  RETURN_IF_ERROR(context.AllocateOutput(0, Join(batch.dims(), value_shape.dims())));
  Tensor& values = context.output(0);
  const bool is_per_key = fallback.shape() != value_shape;
  if (is_per_key && fallback.shape() != values.shape()) {
    return InvalidArgument("the default must have shape ", value_shape, " or ", values.shape(),
                           ", but has shape ", fallback.shape());
  }
  const DType dtype = values.dtype();
  const int64_t value_size = value_shape.num_elements();
  const size_t value_bytes = value_size * DTypeSize(dtype);
  StringBudget budget(context);
  std::string scratch;
  for (int64_t i = 0; i < batch.num_elements(); ++i) {
    PollInterrupt(value_size);
    const std::string* value =
        view.table != nullptr ? view.table->Find(view.spec->KeyAt(keys, i, scratch)) : nullptr;
    const std::byte* otherwise = fallback.data() + (is_per_key ? i * value_bytes : 0);
    if (dtype == DType::kString) {
      RETURN_IF_ERROR(budget.Spend(value != nullptr ? std::ssize(*value)
                                                    : HeapBytes(dtype, otherwise, value_size)));
    }
    if (value != nullptr) {
      RETURN_IF_ERROR(view.table->CopyValue(*value, values, i));
    } else {
      InterruptibleCopy(dtype, otherwise, values.mutable_data() + i * value_bytes, value_size);
    }
  }
  return absl::OkStatus();
}

absl::Status TableSize(KernelContext& context) {
  ASSIGN_OR_RETURN(const TableView view, ViewOf(context));
  *context.output(0).mutable_data<int64_t>() = view.table != nullptr ? view.table->size() : 0;
  return absl::OkStatus();
}

absl::Status Export(KernelContext& context) {
  ASSIGN_OR_RETURN(const TableView view,
                   ReadableView(context, context.output_dtype(0), context.output_dtype(1)));
  const Table empty(*view.spec);
  const Table& table = view.table != nullptr ? *view.table : empty;
  ASSIGN_OR_RETURN(std::tie(context.output(0), context.output(1)),
                   view.dense != nullptr ? ExportBuckets(context, *view.dense, table)
                                         : table.Export(context.allocator()));
  return absl::OkStatus();
}

void InterruptiblePut(const Tensor& keys, const Tensor& values, Table& table) {
  constexpr int64_t kEntryCost = 512;
  const int64_t key_size = table.spec().key_shape.num_elements();
  const int64_t value_size = table.spec().value_shape.num_elements();
  InterruptibleFor(keys.size() / key_size, kEntryCost + key_size + value_size,
                   [&](int64_t begin, int64_t end) {
                     table.PutAll(keys.View(begin * key_size, {(end - begin) * key_size}),
                                  values.View(begin * value_size, {(end - begin) * value_size}));
                   });
}

absl::Status Insert(KernelContext& context) {
  const Tensor& keys = context.input(1);
  const Tensor& values = context.input(2);
  ASSIGN_OR_RETURN(const TableView view, ViewOf(context));
  ASSIGN_OR_RETURN(const TableSpec spec, SpecForWriting(context, view, keys, values));
  if (!spec.is_mutable) return Immutable(context);
  ASSIGN_OR_RETURN(Table * table, ChangeTable(context.resources(), HandleOf(context, 0), spec));
  if (view.dense != nullptr) {
    const int64_t count = keys.size() / spec.key_shape.num_elements();
    table->set_buckets(BucketsFor(*view.dense, *table, count));
  }
  InterruptiblePut(keys, values, *table);
  return absl::OkStatus();
}

absl::Status Remove(KernelContext& context) {
  const Tensor& keys = context.input(1);
  ASSIGN_OR_RETURN(const TableView view, ViewOf(context));
  if (view.spec == nullptr) return absl::OkStatus();
  RETURN_IF_ERROR(CheckTypes(context, *view.spec, keys.dtype(), view.spec->value_dtype));
  if (!view.spec->is_mutable) return Immutable(context);
  ASSIGN_OR_RETURN(const Shape batch, CheckKeys(view, *view.spec, keys));
  ASSIGN_OR_RETURN(Table * table,
                   ChangeTable(context.resources(), HandleOf(context, 0), *view.spec));
  std::string scratch;
  for (int64_t i = 0; i < batch.num_elements(); ++i) {
    PollInterrupt();
    table->Erase(table->spec().KeyAt(keys, i, scratch));
  }
  return absl::OkStatus();
}

// Returns the first key whose value in the table is missing, or differs from the one given.
std::optional<Tensor> FirstKeyNotHeld(const Table& table, const Tensor& keys,
                                      const Tensor& values) {
  const TableSpec& spec = table.spec();
  const int64_t key_size = spec.key_shape.num_elements();
  const int64_t value_size = spec.value_shape.num_elements();
  std::string scratch;
  for (int64_t i = 0; i < keys.size() / key_size; ++i) {
    PollInterrupt(value_size);
    const std::string* held = table.Find(spec.KeyAt(keys, i, scratch));
    if (held == nullptr || *held != TensorToBytes(values.View(i * value_size, spec.value_shape)))
      return keys.View(i * key_size, spec.key_shape);
  }
  return std::nullopt;
}

// An immutable table may be given the same content again, as happens whenever
// another session runs its initializer.
absl::Status ReplaceContent(KernelContext& context, const TableView& view, const Tensor& keys,
                            const Tensor& values, int64_t buckets = 0) {
  ASSIGN_OR_RETURN(const TableSpec spec, SpecForWriting(context, view, keys, values));
  Table content(spec);
  InterruptiblePut(keys, values, content);
  content.set_buckets(buckets);
  if (!spec.is_mutable) {
    if (view.table != nullptr) {
      const bool is_same =
          view.table->size() == content.size() && !FirstKeyNotHeld(*view.table, keys, values);
      return is_same ? absl::OkStatus() : Immutable(context);
    }
    if (const std::optional<Tensor> key = FirstKeyNotHeld(content, keys, values)) {
      return FailedPrecondition("key ", Summarize(*key, key->size()),
                                " is given twice, with different values");
    }
  }
  ASSIGN_OR_RETURN(Table * table, ChangeTable(context.resources(), HandleOf(context, 0), spec));
  *table = std::move(content);
  return absl::OkStatus();
}

absl::Status Import(KernelContext& context) {
  const Tensor& keys = context.input(1);
  const Tensor& values = context.input(2);
  ASSIGN_OR_RETURN(const TableView view, ViewOf(context));
  if (view.dense == nullptr) return ReplaceContent(context, view, keys, values);
  RETURN_IF_ERROR(CheckTypes(context, *view.spec, keys.dtype(), values.dtype()));
  ASSIGN_OR_RETURN(const auto filled,
                   FilledBuckets(context, *view.dense, view.spec->value_shape, keys, values));
  return ReplaceContent(context, view, filled.first, filled.second, keys.dim(0));
}

absl::Status ImportTextFile(const TableFileFormat& format, KernelContext& context) {
  ASSIGN_OR_RETURN(const TableView view, ViewOf(context));
  if (view.spec == nullptr) {
    return FailedPrecondition("table '", HandleOf(context, 0).name,
                              "' is known by name alone, and a text file does not give its dtypes");
  }
  ASSIGN_OR_RETURN(const auto content, ReadTableFile(context, format, *view.spec,
                                                     context.input(1).scalar<std::string>()));
  return ReplaceContent(context, view, content.first, content.second);
}

absl::StatusOr<Kernel> MakeNewTable(const OpContext& op) {
  ASSIGN_OR_RETURN(std::shared_ptr<const TableSpec> spec, TableSpec::Of(op.name(), op.attrs()));
  return MakeKernel(OutputTableHandle, {.spec = std::move(spec)});
}

// The compiler turns other named tables' handles into constants, but this one depends on the op's
// inputs.
absl::StatusOr<Kernel> MakeDenseTable(const OpContext& op) {
  const Attrs& attrs = op.attrs();
  ASSIGN_OR_RETURN(const std::shared_ptr<const TableSpec> basic, TableSpec::Of(op.name(), attrs));
  auto spec = std::make_shared<TableSpec>(*basic);
  spec->key_shape = op.shape(0);
  spec->dense = {.empty_key = op.value(0),
                 .deleted_key = op.value(1),
                 .initial_buckets = attrs.Int("initial_num_buckets"),
                 .max_load_factor = attrs.Float("max_load_factor")};
  NewTable table{.spec = std::move(spec)};
  if (attrs.Has("shared_name") && attrs.String("shared_name") != kAnonymousName) {
    table.container = attrs.String("container");
    table.name = attrs.String("shared_name");
  }
  return MakeKernel(OutputTableHandle, std::move(table));
}

absl::StatusOr<Kernel> MakeImportTextFile(const OpContext& op) {
  const Attrs& attrs = op.attrs();
  return MakeKernel(ImportTextFile, {.key_column = attrs.Int("key_index"),
                                     .value_column = attrs.Int("value_index"),
                                     .lines = attrs.Int("vocab_size"),
                                     .offset = attrs.Int("offset"),
                                     .delimiter = attrs.String("delimiter")[0]});
}

}  // namespace

void AddTableKernels(KernelRegistry& kernels) {
  for (const char* name : {"HashTable", "MutableHashTable", "MutableHashTableOfTensors"}) {
    kernels.Add(absl::StrCat(name, "V2"), MakeNewTable);
    kernels.Add(absl::StrCat("Anonymous", name), MakeNewTable);
  }
  for (const char* name : {"MutableDenseHashTableV2", "AnonymousMutableDenseHashTable"})
    kernels.Add(name, MakeDenseTable);
  kernels.Add("LookupTableFindV2", Find);
  kernels.Add("LookupTableSizeV2", TableSize);
  kernels.Add("LookupTableExportV2", Export);
  kernels.Add("LookupTableInsertV2", Insert);
  kernels.Add("LookupTableRemoveV2", Remove);
  kernels.Add("LookupTableImportV2", Import);
  kernels.Add("InitializeTableV2", Import);
  kernels.Add("InitializeTableFromTextFileV2", MakeImportTextFile);
}

}  // namespace partita
