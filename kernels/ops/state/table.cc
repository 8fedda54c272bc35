// The ops on lookup tables. A node that names a table only declares its spec. The table is created
// by its first write, so a lookup is never a write.

#include "kernels/ops/state/table.h"

#include <bit>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "formats/tensor/tensor_bytes.h"
#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {

absl::StatusOr<std::shared_ptr<const TableSpec>> TableSpec::Of(std::string_view op,
                                                               const Attrs& attrs) {
  if (!attrs.Has("key_dtype")) return nullptr;
  auto spec = std::make_shared<TableSpec>();
  spec->key_dtype = attrs.Type("key_dtype");
  spec->value_dtype = attrs.Type("value_dtype");
  spec->is_mutable = absl::StrContains(op, "Mutable");
  if (attrs.Has("value_shape")) {
    const std::optional<Shape> shape = attrs.ShapeAttr("value_shape").AsShape();
    if (!shape)
      return InvalidArgument("the shape of a table's values must be known, but is ",
                             attrs.ShapeAttr("value_shape"));
    spec->value_shape = *shape;
  }
  return spec;
}

absl::StatusOr<Shape> TableSpec::BatchShape(const Tensor& keys) const {
  const int batch_rank = keys.rank() - key_shape.rank();
  if (batch_rank < 0 || keys.shape().From(batch_rank) != key_shape) {
    return InvalidArgument("each key must have shape ", key_shape, ", but the keys have shape ",
                           keys.shape());
  }
  return keys.shape().Sub(0, batch_rank);
}

std::string_view TableSpec::KeyAt(const Tensor& keys, int64_t index, std::string& scratch) const {
  const int64_t count = key_shape.num_elements();
  if (key_dtype != DType::kString) {
    const size_t width = count * DTypeSize(key_dtype);
    return {keys.data<char>() + index * width, width};
  }
  if (key_shape.rank() == 0) return keys.data<std::string>()[index];
  scratch = TensorToBytes(keys.View(index * count, key_shape));
  return scratch;
}

namespace {

constexpr std::string_view kNameAttrs =
    "container: string = ''; shared_name: string = ''; use_node_name_sharing: bool = false; ";
constexpr std::string_view kTableAttrs = "key_dtype: integer|string; value_dtype: plain|string; ";

absl::Status OneTable(OpContext& op) { return op.RequireRank(0, 0); }

absl::Status DenseTableShape(OpContext& op) {
  if (op.rank(0) > 1 || op.shape(0).num_elements() == 0) {
    return InvalidArgument(
        "the empty_key must be a scalar or a vector of 1 or more, but has shape ", op.shape(0));
  }
  RETURN_IF_ERROR(op.RequireShape(1, op.shape(0)));
  if (Identical(op.value(0), op.value(1)))
    return InvalidArgument("the empty_key and the deleted_key must differ");
  const PartialShape& value_shape = op.attrs().ShapeAttr("value_shape");
  if (value_shape.dims().size() > 1)
    return InvalidArgument("a value must be a scalar or a vector, but has shape ", value_shape);
  const int64_t buckets = op.attrs().Int("initial_num_buckets");
  if (buckets < 4 || !std::has_single_bit(static_cast<uint64_t>(buckets)))
    return InvalidArgument("the buckets must be a power of 2 from 4 up, but are ", buckets);
  const float load = op.attrs().Float("max_load_factor");
  if (load > 0 && load < 1) return ScalarOutputs(op);
  return InvalidArgument("the load factor must lie between 0 and 1, but is ", load);
}

absl::Status TextFileShape(OpContext& op) {
  const std::string& delimiter = op.attrs().String("delimiter");
  if (delimiter.size() != 1)
    return InvalidArgument("the delimiter must be one byte, but is '", delimiter, "'");
  return ScalarInputs(op);
}

// Adds the op's V2, and its older form, which takes the table as a reference variable. The
// signature has a `#` in place of the handle's type.
void AddBothForms(OpRegistry& ops, std::string_view name, std::string_view signature,
                  std::string_view attrs, ShapeRule shape_rule, uint32_t traits) {
  const std::string resource_form = absl::StrCat(name, "V2");
  ops.Add(resource_form, absl::StrReplaceAll(signature, {{"#", "resource"}}), attrs, shape_rule,
          traits);
  ops.Add(name, absl::StrReplaceAll(signature, {{"#", "ref string"}}), attrs, DependsOnData, traits)
      .resource_form = resource_form;
}

void AddTableKind(OpRegistry& ops, std::string_view name, std::string_view more_attrs) {
  const std::string attrs = absl::StrCat(kTableAttrs, more_attrs);
  AddBothForms(ops, name, "-> table_handle: #", absl::StrCat(kNameAttrs, attrs), ScalarOutputs,
               kNamesResource);
  ops.Add(absl::StrCat("Anonymous", name), "-> table_handle: resource", attrs, ScalarOutputs,
          kStateful);
}

void AddDenseTables(OpRegistry& ops) {
  constexpr std::string_view kSignature =
      "empty_key: host key_dtype, deleted_key: host key_dtype -> table_handle: resource";
  const std::string attrs = absl::StrCat(
      kTableAttrs,
      "value_shape: shape = []; initial_num_buckets: int = 131072; max_load_factor: float = 0.8");
  ops.Add("MutableDenseHashTableV2", kSignature, absl::StrCat(kNameAttrs, attrs), DenseTableShape,
          kNamesResource);
  ops.Add("AnonymousMutableDenseHashTable", kSignature, attrs, DenseTableShape, kStateful);
}

}  // namespace

void AddTableOps(OpRegistry& ops) {
  AddTableKind(ops, "HashTable", "");
  AddTableKind(ops, "MutableHashTable", "");
  AddTableKind(ops, "MutableHashTableOfTensors", "value_shape: shape = []");
  AddDenseTables(ops);

  constexpr std::string_view kTypes = "Tin: integer|string; Tout: plain|string";
  AddBothForms(ops, "LookupTableFind",
               "table_handle: #, keys: Tin, default_value: Tout -> values: Tout", kTypes, OneTable,
               kReadsResource);
  AddBothForms(ops, "LookupTableSize", "table_handle: # -> size: int64", "", ScalarInputsAndOutputs,
               kReadsResource);
  AddBothForms(ops, "LookupTableExport", "table_handle: # -> keys: Tkeys, values: Tvalues",
               "Tkeys: integer|string; Tvalues: plain|string", OneTable, kReadsResource);
  for (const char* name : {"LookupTableInsert", "LookupTableImport"}) {
    AddBothForms(ops, name, "table_handle: #, keys: Tin, values: Tout ->", kTypes, OneTable,
                 kWritesResource);
  }
  AddBothForms(ops, "InitializeTable", "table_handle: #, keys: Tkey, values: Tval ->",
               "Tkey: integer|string; Tval: plain|string", OneTable, kWritesResource);
  AddBothForms(ops, "InitializeTableFromTextFile", "table_handle: #, filename: string ->",
               "key_index: int >= -2; value_index: int >= -2; vocab_size: int >= -1 = -1; "
               "delimiter: string = '\t'; offset: int = 0",
               TextFileShape, kWritesResource);
  ops.Add("LookupTableRemoveV2", "table_handle: resource, keys: Tin ->", "Tin: integer|string",
          OneTable, kWritesResource);
}

}  // namespace partita
