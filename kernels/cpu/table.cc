#include "kernels/ops/table.h"

#include "kernels/cpu/families.h"
#include "kernels/cpu/variable.h"

namespace partita {
namespace {

// The table of the first input, or if it does not exist, what it will be like.
struct TableView {
  const TableSpec* spec = nullptr;
  const Table* table = nullptr;
};

absl::StatusOr<TableView> ViewOf(const KernelContext& context) {
  const ResourceHandle& handle = HandleOf(context, 0);
  ASSIGN_OR_RETURN(const Table* table, context.resources().ReadTable(handle));
  return TableView{
      .spec = table != nullptr ? &table->spec() : dynamic_cast<const TableSpec*>(handle.spec.get()),
      .table = table};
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

// A table that is known by name alone takes its form from its first keys and values.
absl::StatusOr<TableSpec> SpecForWriting(const KernelContext& context, const TableView& view) {
  const Tensor& keys = context.input(1);
  const Tensor& values = context.input(2);
  TableSpec spec;
  if (view.spec != nullptr) {
    spec = *view.spec;
  } else {
    spec.key_dtype = keys.dtype();
    spec.value_dtype = values.dtype();
    spec.value_shape = values.shape().From(std::min(keys.rank(), values.rank()));
  }
  RETURN_IF_ERROR(CheckTypes(context, spec, keys.dtype(), values.dtype()));
  const Dims wanted = Join(keys.shape().dims(), spec.value_shape.dims());
  if (values.shape().dims() != wanted) {
    return InvalidArgument("the values must have shape ", DimsToString(wanted), ", but have shape ",
                           values.shape());
  }
  RETURN_IF_ERROR(context.RequireMemory(
      1, (view.table != nullptr ? view.table->byte_size() : 0) + keys.size() * 128));
  return spec;
}

absl::Status Immutable(const KernelContext& context) {
  return FailedPrecondition("table '", HandleOf(context, 0).name,
                            "' cannot change once it is initialized");
}

absl::Status NewTable(const std::shared_ptr<const TableSpec>& spec, KernelContext& context) {
  ResourceHandle& handle = *context.output(0).mutable_data<ResourceHandle>() =
      context.resources().NewAnonymous("anonymous");
  handle.spec = spec;
  return absl::OkStatus();
}

absl::Status Find(KernelContext& context) {
  const Tensor& keys = context.input(1);
  const Tensor& fallback = context.input(2);
  ASSIGN_OR_RETURN(const TableView view, ReadableView(context, keys.dtype(), fallback.dtype()));
  const Shape& value_shape = view.spec->value_shape;
  RETURN_IF_ERROR(context.AllocateOutput(0, Join(keys.shape().dims(), value_shape.dims())));
  Tensor& values = context.output(0);
  const bool is_per_key = fallback.shape() != value_shape;
  if (is_per_key && fallback.shape() != values.shape()) {
    return InvalidArgument("the default must have shape ", value_shape, " or ", values.shape(),
                           ", but has shape ", fallback.shape());
  }
  const size_t value_bytes = value_shape.num_elements() * DTypeSize(values.dtype());
  for (int64_t i = 0; i < keys.size(); ++i) {
    if (const std::string* value =
            view.table != nullptr ? view.table->Find(Table::KeyAt(keys, i)) : nullptr) {
      RETURN_IF_ERROR(view.table->CopyValue(*value, values, i));
    } else {
      CopyElements(values.dtype(), fallback.data() + (is_per_key ? i * value_bytes : 0),
                   values.mutable_data() + i * value_bytes, value_shape.num_elements());
    }
  }
  return absl::OkStatus();
}

absl::Status Size(KernelContext& context) {
  ASSIGN_OR_RETURN(const TableView view, ViewOf(context));
  *context.output(0).mutable_data<int64_t>() = view.table != nullptr ? view.table->size() : 0;
  return absl::OkStatus();
}

absl::Status Export(KernelContext& context) {
  ASSIGN_OR_RETURN(const TableView view,
                   ReadableView(context, context.output_dtype(0), context.output_dtype(1)));
  ASSIGN_OR_RETURN(std::tie(context.output(0), context.output(1)),
                   view.table != nullptr ? view.table->Export(context.allocator())
                                         : Table(*view.spec).Export(context.allocator()));
  return absl::OkStatus();
}

absl::Status Insert(KernelContext& context) {
  ASSIGN_OR_RETURN(const TableView view, ViewOf(context));
  ASSIGN_OR_RETURN(const TableSpec spec, SpecForWriting(context, view));
  if (!spec.is_mutable) return Immutable(context);
  ASSIGN_OR_RETURN(Table * table,
                   context.resources().ChangeTable(HandleOf(context, 0), Table(spec)));
  table->PutAll(context.input(1), context.input(2));
  return absl::OkStatus();
}

absl::Status Remove(KernelContext& context) {
  const Tensor& keys = context.input(1);
  ASSIGN_OR_RETURN(const TableView view, ViewOf(context));
  if (view.spec == nullptr) return absl::OkStatus();
  RETURN_IF_ERROR(CheckTypes(context, *view.spec, keys.dtype(), view.spec->value_dtype));
  if (!view.spec->is_mutable) return Immutable(context);
  ASSIGN_OR_RETURN(Table * table,
                   context.resources().ChangeTable(HandleOf(context, 0), Table(*view.spec)));
  for (int64_t i = 0; i < keys.size(); ++i) table->Erase(Table::KeyAt(keys, i));
  return absl::OkStatus();
}

// Whether each key has in the table the value that the inputs give it.
absl::StatusOr<bool> HoldsInputs(const KernelContext& context, const Table& table) {
  const Tensor& keys = context.input(1);
  ASSIGN_OR_RETURN(Tensor held,
                   context.Allocate(context.input(2).dtype(), context.input(2).shape()));
  for (int64_t i = 0; i < keys.size(); ++i) {
    const std::string* value = table.Find(Table::KeyAt(keys, i));
    if (value == nullptr) return false;
    RETURN_IF_ERROR(table.CopyValue(*value, held, i));
  }
  return Identical(held, context.input(2));
}

// An immutable table may be given the same content again, as happens whenever
// another session runs its initializer.
absl::Status Import(KernelContext& context) {
  ASSIGN_OR_RETURN(const TableView view, ViewOf(context));
  ASSIGN_OR_RETURN(const TableSpec spec, SpecForWriting(context, view));
  Table content(spec);
  content.PutAll(context.input(1), context.input(2));
  if (!spec.is_mutable) {
    ASSIGN_OR_RETURN(const bool is_held,
                     HoldsInputs(context, view.table != nullptr ? *view.table : content));
    if (view.table != nullptr)
      return is_held && view.table->size() == content.size() ? absl::OkStatus()
                                                             : Immutable(context);
    if (!is_held) return FailedPrecondition("a key is given twice, with different values");
  }
  ASSIGN_OR_RETURN(Table * table, context.resources().ChangeTable(HandleOf(context, 0), content));
  *table = std::move(content);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeNewTable(const OpContext& op) {
  ASSIGN_OR_RETURN(std::shared_ptr<const TableSpec> spec, TableSpec::Of(op.name(), op.attrs()));
  return MakeKernel(NewTable, std::move(spec));
}

}  // namespace

void AddTableKernels(KernelRegistry& kernels) {
  for (const char* name : {"HashTable", "MutableHashTable", "MutableHashTableOfTensors"}) {
    kernels.Add(absl::StrCat(name, "V2"), MakeNewTable);
    kernels.Add(absl::StrCat("Anonymous", name), MakeNewTable);
  }
  kernels.Add("LookupTableFindV2", Find);
  kernels.Add("LookupTableSizeV2", Size);
  kernels.Add("LookupTableExportV2", Export);
  kernels.Add("LookupTableInsertV2", Insert);
  kernels.Add("LookupTableRemoveV2", Remove);
  kernels.Add("LookupTableImportV2", Import);
  kernels.Add("InitializeTableV2", Import);
}

}  // namespace partita
