// Lookup tables. A node that names a table only says what it is like: the table
// comes to exist with its first write, so looking up is never a write.

#include "kernels/ops/table.h"

#include "absl/strings/match.h"
#include "kernels/ops/families.h"
#include "kernels/ops/op_context.h"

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

namespace {

absl::Status OneTable(OpContext& op) { return op.RequireRank(0, 0); }

void AddTableKind(OpRegistry& ops, std::string_view name, std::string_view more_attrs) {
  const std::string attrs =
      absl::StrCat("key_dtype: integer|string; value_dtype: plain|string", more_attrs);
  ops.Add(
      absl::StrCat(name, "V2"), "-> table_handle: resource",
      absl::StrCat(
          "container: string = ''; shared_name: string = ''; use_node_name_sharing: bool = false; ",
          attrs),
      ScalarOutputs, kNamesResource);
  ops.Add(absl::StrCat("Anonymous", name), "-> table_handle: resource", attrs, ScalarOutputs,
          kStateful);
}

}  // namespace

void AddTableOps(OpRegistry& ops) {
  AddTableKind(ops, "HashTable", "");
  AddTableKind(ops, "MutableHashTable", "");
  AddTableKind(ops, "MutableHashTableOfTensors", "; value_shape: shape = []");

  constexpr std::string_view kTypes = "Tin: integer|string; Tout: plain|string";
  ops.Add("LookupTableFindV2",
          "table_handle: resource, keys: Tin, default_value: Tout -> values: Tout", kTypes,
          OneTable, kReadsResource);
  ops.Add("LookupTableSizeV2", "table_handle: resource -> size: int64", "", ScalarInputsAndOutputs,
          kReadsResource);
  ops.Add("LookupTableExportV2", "table_handle: resource -> keys: Tkeys, values: Tvalues",
          "Tkeys: integer|string; Tvalues: plain|string", OneTable, kReadsResource);
  for (const char* name : {"LookupTableInsertV2", "LookupTableImportV2"}) {
    ops.Add(name, "table_handle: resource, keys: Tin, values: Tout ->", kTypes, OneTable,
            kWritesResource);
  }
  ops.Add("InitializeTableV2", "table_handle: resource, keys: Tkey, values: Tval ->",
          "Tkey: integer|string; Tval: plain|string", OneTable, kWritesResource);
  ops.Add("LookupTableRemoveV2", "table_handle: resource, keys: Tin ->", "Tin: integer|string",
          OneTable, kWritesResource);
}

}  // namespace partita
