// The Dataset and Iterator ops of tf.data. A dataset is an immutable variant value, and an iterator
// is an anonymous resource.

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

constexpr std::string_view kSpecs =
    "output_types: list(type) >= 1; output_shapes: list(shape) >= 1";

// Requires every input to be a scalar, except the lists, which hold components of elements and the
// tensors that functions capture.
absl::Status ScalarParameters(OpContext& op) {
  for (int i = 0; i < op.num_inputs(); ++i) {
    if (op.operation().inputs[i].arg->type_list_attr.empty()) RETURN_IF_ERROR(op.RequireRank(i, 0));
  }
  return absl::OkStatus();
}

absl::Status OneScalar(OpContext& op) {
  RETURN_IF_ERROR(ScalarParameters(op));
  return ScalarOutputs(op);
}

absl::Status EqualRows(OpContext& op) {
  for (int i = 0; i < op.num_inputs(); ++i) {
    RETURN_IF_ERROR(op.RequireMinRank(i, 1));
    if (op.shape(i)[0] != op.shape(0)[0])
      return InvalidArgument("the components have ", op.shape(0)[0], " and ", op.shape(i)[0],
                             " rows");
  }
  return ScalarOutputs(op);
}

// Declares an op that makes a dataset. It is stateful so that it is never folded or merged: each
// shuffle has its own seeds, and each cache its own content.
void AddTransformation(OpRegistry& ops, std::string_view name, std::string_view inputs,
                       std::string_view attrs = "") {
  ops.Add(name, absl::StrCat(inputs, " -> handle: variant"),
          absl::StrCat(attrs, attrs.empty() ? "" : "; ", kSpecs, "; metadata: string = ''"),
          OneScalar, kStateful);
}

void AddSources(OpRegistry& ops) {
  AddTransformation(ops, "RangeDataset", "start: int64, stop: int64, step: int64",
                    "replicate_on_split: bool = false");
  constexpr std::string_view kSignature = "components: Toutput_types -> handle: variant";
  constexpr std::string_view kAttrs =
      "Toutput_types: list(type) >= 1; output_shapes: list(shape) >= 1; metadata: string = ''";
  ops.Add("TensorDataset", kSignature, kAttrs, OneScalar, kStateful);
  ops.Add("TensorSliceDataset", kSignature,
          absl::StrCat(kAttrs, "; is_files: bool = false; replicate_on_split: bool = false"),
          EqualRows, kStateful);
}

void AddMappings(OpRegistry& ops) {
  constexpr std::string_view kInputs = "input_dataset: variant, other_arguments: Targuments";
  constexpr std::string_view kMap =
      "f: func; Targuments: list(type); use_inter_op_parallelism: bool = true; "
      "preserve_cardinality: bool = false";
  AddTransformation(ops, "MapDataset", kInputs,
                    absl::StrCat(kMap, "; force_synchronous: bool = false"));
  AddTransformation(ops, "ParallelMapDataset", absl::StrCat(kInputs, ", num_parallel_calls: int32"),
                    absl::StrCat(kMap, "; sloppy: bool = false"));
  AddTransformation(ops, "ParallelMapDatasetV2",
                    absl::StrCat(kInputs, ", num_parallel_calls: int64"),
                    absl::StrCat(kMap,
                                 "; deterministic: string = 'default'; "
                                 "use_unbounded_threadpool: bool = false"));
  AddTransformation(ops, "FlatMapDataset", kInputs, "f: func; Targuments: list(type)");
  for (const char* name : {"FilterDataset", "TakeWhileDataset"})
    AddTransformation(ops, name, kInputs, "predicate: func; Targuments: list(type)");
  AddTransformation(ops, "ScanDataset",
                    "input_dataset: variant, initial_state: Tstate, other_arguments: Targuments",
                    "f: func; Tstate: list(type) >= 1; Targuments: list(type); "
                    "preserve_cardinality: bool = false; use_default_device: bool = true");
}

void AddRearrangements(OpRegistry& ops) {
  for (const char* name : {"RepeatDataset", "TakeDataset", "SkipDataset"})
    AddTransformation(ops, name, "input_dataset: variant, count: int64");
  AddTransformation(ops, "BatchDatasetV2",
                    "input_dataset: variant, batch_size: int64, drop_remainder: bool",
                    "parallel_copy: bool = false");
  AddTransformation(
      ops, "ParallelBatchDataset",
      "input_dataset: variant, batch_size: int64, num_parallel_calls: int64, drop_remainder: bool",
      "parallel_copy: bool = false; deterministic: string = 'default'");
  AddTransformation(ops, "UnbatchDataset", "input_dataset: variant");
  AddTransformation(ops, "ZipDataset", "input_datasets: N * variant", "N: int >= 1");
  AddTransformation(ops, "ConcatenateDataset", "input_dataset: variant, another_dataset: variant");
  constexpr std::string_view kShuffled =
      "input_dataset: variant, buffer_size: int64, seed: int64, seed2: int64";
  constexpr std::string_view kReshuffles = "reshuffle_each_iteration: bool = true";
  AddTransformation(ops, "ShuffleDataset", kShuffled, kReshuffles);
  AddTransformation(ops, "ShuffleDatasetV3", absl::StrCat(kShuffled, ", seed_generator: resource"),
                    kReshuffles);
  AddTransformation(ops, "CacheDatasetV2",
                    "input_dataset: variant, filename: string, cache: resource");
  for (const char* name : {"DummySeedGenerator", "DummyMemoryCache"})
    ops.Add(name, "-> handle: resource", "", ScalarOutputs, kStateful);
  AddTransformation(
      ops, "PrefetchDataset", "input_dataset: variant, buffer_size: int64",
      "slack_period: int = 0; legacy_autotune: bool = true; buffer_size_min: int = 0");
  AddTransformation(ops, "OptionsDataset", "input_dataset: variant", "serialized_options: string");
  ops.Add("RewriteDataset", "input_dataset: variant, rewrite_name: string -> handle: variant",
          kSpecs, OneScalar, kStateful);
}

void AddConsumers(OpRegistry& ops) {
  ops.Add("GetOptions", "input_dataset: variant -> serialized_options: string", "", OneScalar);
  ops.Add("DatasetCardinality", "input_dataset: variant -> cardinality: int64",
          "cardinality_options: string = ''", OneScalar);
  ops.Add("AnonymousIteratorV3", "-> handle: resource", kSpecs, ScalarOutputs, kStateful);
  ops.Add("MakeIterator", "dataset: variant, iterator: resource ->", "", ScalarParameters,
          kWritesResource);
  ops.Add("IteratorGetNext", "iterator: resource -> components: output_types", kSpecs,
          ScalarParameters, kRunsUnknownFunctions);
  ops.Add("IteratorGetNextAsOptional", "iterator: resource -> optional: variant", kSpecs, OneScalar,
          kRunsUnknownFunctions);
  ops.Add("DatasetToSingleElement", "dataset: variant -> components: output_types",
          absl::StrCat(kSpecs, "; metadata: string = ''"), ScalarParameters, kRunsUnknownFunctions);
  ops.Add("ReduceDataset",
          "input_dataset: variant, initial_state: Tstate, other_arguments: Targuments -> "
          "components: output_types",
          absl::StrCat("f: func; Tstate: list(type) >= 1; Targuments: list(type); ", kSpecs,
                       "; use_inter_op_parallelism: bool = true; metadata: string = ''"),
          ScalarParameters, kRunsUnknownFunctions);
}

}  // namespace

void AddDatasetOps(OpRegistry& ops) {
  AddSources(ops);
  AddMappings(ops);
  AddRearrangements(ops);
  AddConsumers(ops);
}

}  // namespace partita
