// ParseExample, ParseSequenceExample, their other versions, and DecodeJSONExample. The versions
// name their arguments alike, apart from a prefix. They differ in whether the keys are attributes,
// vectors or lists of scalars.

#include "kernels/ops/data/example.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

constexpr std::string_view kMayBeAbsent = "feature_list_dense_missing_assumed_empty";

std::vector<int> PortsNamed(const std::vector<Port>& ports, std::string_view name) {
  std::vector<int> found;
  for (int i = 0; i < std::ssize(ports); ++i) {
    if (ports[i].arg->name == name) found.push_back(i);
  }
  return found;
}

// The strings of the attribute, or of the inputs, of that name.
absl::StatusOr<std::vector<std::string>> StringsNamed(const OpContext& op, std::string_view name) {
  if (op.attrs().Has(name)) return op.attrs().Strings(name);
  std::vector<std::string> strings;
  for (const int input : PortsNamed(op.operation().inputs, name)) {
    const bool is_one_of_many = !op.operation().inputs[input].arg->number_attr.empty();
    if (is_one_of_many || op.rank(input) > 1)
      RETURN_IF_ERROR(op.RequireRank(input, is_one_of_many ? 0 : 1));
    const std::span<const std::string> values = op.value(input).values<std::string>();
    strings.insert(strings.end(), values.begin(), values.end());
  }
  return strings;
}

// A dense feature whose first size is unknown takes any number of blocks, and is padded with a
// default of one element. Any other has a default of its whole shape, or none.
absl::Status CheckDense(const PartialShape& shape, const Shape& fallback) {
  const std::span<const int64_t> dims = shape.dims();
  const bool is_open = !dims.empty() && dims[0] < 0;
  if (!shape.has_rank() || std::ranges::count(dims, -1) > (is_open ? 1 : 0)) {
    return InvalidArgument(
        "only the first size of a dense feature may be unknown, but its shape is ", shape);
  }
  if (is_open ? fallback.num_elements() == 1
              : fallback.num_elements() == 0 || shape.Accepts(fallback))
    return absl::OkStatus();
  return InvalidArgument("a default of shape ", fallback, " does not suit a feature of shape ",
                         shape);
}

// Reads the features whose arguments share a prefix, such as "context_" or "feature_list_".
class FeatureReader {
 public:
  FeatureReader(const OpContext& op, std::string_view prefix)
      : op_(op), prefix_(prefix), of_lists_(prefix == "feature_list_") {}

  absl::StatusOr<FeatureSet> Read() const {
    FeatureSet features;
    RETURN_IF_ERROR(ReadSparse(features.sparse));
    RETURN_IF_ERROR(ReadDense(features.dense));
    RETURN_IF_ERROR(ReadRagged(features.ragged));
    return features;
  }

 private:
  std::string Name(std::string_view rest) const { return absl::StrCat(prefix_, rest); }
  std::vector<int> Outputs(std::string_view rest) const {
    return PortsNamed(op_.operation().outputs, Name(rest));
  }

  // Fails unless there are as many keys as each of `counts`.
  absl::StatusOr<std::vector<std::string>> Keys(std::string_view rest,
                                                std::initializer_list<size_t> counts) const {
    ASSIGN_OR_RETURN(std::vector<std::string> keys, StringsNamed(op_, Name(rest)));
    for (const size_t count : counts) {
      if (count != keys.size()) {
        return InvalidArgument("there are ", keys.size(), " ", Name(rest),
                               ", but the attributes describe ", count, " such features");
      }
    }
    return keys;
  }

  absl::Status ReadSparse(std::vector<SparseFeature>& features) const {
    const std::vector<int> indices = Outputs("sparse_indices");
    const std::vector<int> values = Outputs("sparse_values");
    const std::vector<int> shapes = Outputs("sparse_shapes");
    ASSIGN_OR_RETURN(const auto keys, Keys("sparse_keys", {indices.size(), values.size()}));
    for (size_t i = 0; i < keys.size(); ++i) {
      features.push_back(
          {.key = keys[i], .indices = indices[i], .values = values[i], .shape = shapes[i]});
    }
    return absl::OkStatus();
  }

  absl::Status ReadDense(std::vector<DenseFeature>& features) const {
    const std::vector<int> values = Outputs("dense_values");
    const std::vector<PartialShape>& shapes = op_.attrs().Shapes(Name("dense_shapes"));
    ASSIGN_OR_RETURN(const auto keys, Keys("dense_keys", {values.size(), shapes.size()}));
    for (size_t i = 0; i < keys.size(); ++i)
      features.push_back({.key = keys[i], .shape = shapes[i], .values = values[i]});
    if (of_lists_) return CompleteDenseLists(features);
    const std::vector<int> fallbacks = PortsNamed(op_.operation().inputs, Name("dense_defaults"));
    for (size_t i = 0; i < features.size(); ++i) {
      features[i].fallback = fallbacks[i];
      RETURN_IF_ERROR(CheckDense(shapes[i], op_.shape(fallbacks[i])));
    }
    return absl::OkStatus();
  }

  absl::Status CompleteDenseLists(std::vector<DenseFeature>& lists) const {
    const std::vector<int> lengths = Outputs("dense_lengths");
    const bool has_lengths = op_.name() != "ParseSingleSequenceExample";
    if (has_lengths) RETURN_IF_ERROR(Keys("dense_keys", {lengths.size()}).status());
    for (size_t i = 0; i < lists.size(); ++i) {
      if (has_lengths) lists[i].lengths = lengths[i];
      if (!lists[i].shape.AsShape())
        return InvalidArgument("the shape of a list's steps must be known: ", lists[i].shape);
    }
    // V2 has a flag for each list that says whether it may be absent. The older versions list the
    // keys of those that may.
    const std::vector<int> flags = PortsNamed(op_.operation().inputs, kMayBeAbsent);
    if (!flags.empty() && op_.dtype(flags[0]) == DType::kBool) {
      if (op_.shape(flags[0]).num_elements() != std::ssize(lists))
        return op_.RequireShape(flags[0], {std::ssize(lists)});
      for (size_t i = 0; i < lists.size(); ++i)
        lists[i].may_be_absent = op_.value(flags[0]).data<bool>()[i];
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(std::vector<std::string> named, StringsNamed(op_, kMayBeAbsent));
    std::ranges::sort(named);
    for (DenseFeature& list : lists)
      list.may_be_absent = std::ranges::binary_search(named, list.key);
    return absl::OkStatus();
  }

  absl::Status ReadRagged(std::vector<RaggedFeature>& features) const {
    const std::vector<int> values = Outputs("ragged_values");
    const std::vector<int> splits =
        Outputs(of_lists_ ? "ragged_inner_splits" : "ragged_row_splits");
    const std::vector<int> outer_splits = Outputs("ragged_outer_splits");
    ASSIGN_OR_RETURN(const auto keys, Keys("ragged_keys", {values.size(), splits.size()}));
    for (size_t i = 0; i < keys.size(); ++i) {
      features.push_back({.key = keys[i], .values = values[i], .splits = splits[i]});
      if (of_lists_) features.back().outer_splits = outer_splits[i];
    }
    return absl::OkStatus();
  }

  const OpContext& op_;
  std::string_view prefix_;
  bool of_lists_;
};

absl::Status ParseShape(OpContext& op) { return ExampleRequest::Of(op).status(); }

void AddPlainExampleOps(OpRegistry& ops) {
  const std::string attrs =
      "Tdense: list(float32|int64|string); sparse_types: list(float32|int64|string); "
      "dense_shapes: list(shape); ";
  const auto outputs = [](std::string_view count) {
    return absl::StrCat("dense_defaults: Tdense -> sparse_indices: ", count,
                        " * int64, sparse_values: sparse_types, sparse_shapes: ", count,
                        " * int64, dense_values: Tdense");
  };
  ops.Add("ParseExample",
          "serialized: string, names: string, sparse_keys: host Nsparse * string, "
          "dense_keys: host Ndense * string, " +
              outputs("Nsparse"),
          attrs + "Nsparse: int >= 0; Ndense: int >= 0", ParseShape);
  ops.Add("ParseSingleExample", "serialized: string, " + outputs("num_sparse"),
          attrs + "num_sparse: int >= 0; sparse_keys: list(string); dense_keys: list(string)",
          ParseShape);
  ops.Add("ParseExampleV2",
          "serialized: string, names: string, sparse_keys: host string, dense_keys: host string, "
          "ragged_keys: host string, " +
              outputs("num_sparse") +
              ", ragged_values: ragged_value_types, ragged_row_splits: ragged_split_types",
          attrs +
              "num_sparse: int >= 0; ragged_value_types: list(float32|int64|string); "
              "ragged_split_types: list(index)",
          ParseShape);
}

void AddSequenceExampleOps(OpRegistry& ops) {
  const std::string attrs =
      "Ncontext_sparse: int >= 0 = 0; Nfeature_list_sparse: int >= 0 = 0; "
      "Nfeature_list_dense: int >= 0 = 0; Tcontext_dense: list(float32|int64|string) = []; "
      "context_sparse_types: list(float32|int64|string) = []; "
      "feature_list_dense_types: list(float32|int64|string) = []; "
      "feature_list_sparse_types: list(float32|int64|string) = []; "
      "context_dense_shapes: list(shape) = []; feature_list_dense_shapes: list(shape) = []; ";
  const std::string context =
      " -> context_sparse_indices: Ncontext_sparse * int64, "
      "context_sparse_values: context_sparse_types, "
      "context_sparse_shapes: Ncontext_sparse * int64, context_dense_values: Tcontext_dense, ";
  const std::string lists =
      "feature_list_sparse_indices: Nfeature_list_sparse * int64, "
      "feature_list_sparse_values: feature_list_sparse_types, "
      "feature_list_sparse_shapes: Nfeature_list_sparse * int64, "
      "feature_list_dense_values: feature_list_dense_types, ";
  const std::string lengths = "feature_list_dense_lengths: Nfeature_list_dense * int64, ";
  ops.Add("ParseSingleSequenceExample",
          "serialized: string, feature_list_dense_missing_assumed_empty: host string, "
          "context_sparse_keys: host Ncontext_sparse * string, "
          "context_dense_keys: host Ncontext_dense * string, "
          "feature_list_sparse_keys: host Nfeature_list_sparse * string, "
          "feature_list_dense_keys: host Nfeature_list_dense * string, "
          "context_dense_defaults: Tcontext_dense, debug_name: string" +
              context + lists,
          attrs + "Ncontext_dense: int >= 0 = 0", ParseShape);
  ops.Add("ParseSequenceExample",
          "serialized: string, debug_name: string, context_dense_defaults: Tcontext_dense" +
              context + lists + lengths,
          attrs +
              "Ncontext_dense: int >= 0 = 0; "
              "feature_list_dense_missing_assumed_empty: list(string); "
              "context_sparse_keys: list(string); context_dense_keys: list(string); "
              "feature_list_sparse_keys: list(string); feature_list_dense_keys: list(string)",
          ParseShape);
  ops.Add("ParseSequenceExampleV2",
          "serialized: string, debug_name: string, context_sparse_keys: host string, "
          "context_dense_keys: host string, context_ragged_keys: host string, "
          "feature_list_sparse_keys: host string, feature_list_dense_keys: host string, "
          "feature_list_ragged_keys: host string, "
          "feature_list_dense_missing_assumed_empty: host bool, "
          "context_dense_defaults: Tcontext_dense" +
              context +
              "context_ragged_values: context_ragged_value_types, "
              "context_ragged_row_splits: context_ragged_split_types, " +
              lists + lengths +
              "feature_list_ragged_values: feature_list_ragged_value_types, "
              "feature_list_ragged_outer_splits: feature_list_ragged_split_types, "
              "feature_list_ragged_inner_splits: feature_list_ragged_split_types",
          attrs +
              "context_ragged_value_types: list(float32|int64|string) = []; "
              "context_ragged_split_types: list(index) = []; "
              "feature_list_ragged_value_types: list(float32|int64|string) = []; "
              "feature_list_ragged_split_types: list(index) = []",
          ParseShape);
}

}  // namespace

absl::StatusOr<ExampleRequest> ExampleRequest::Of(const OpContext& op) {
  // The V2 ops take one example or a batch. Each older op takes only one of the two.
  if (!op.name().ends_with("V2") || op.rank(0) > 1)
    RETURN_IF_ERROR(op.RequireRank(0, absl::StrContains(op.name(), "Single") ? 0 : 1));
  ExampleRequest request{.is_sequence = absl::StrContains(op.name(), "Sequence")};
  for (const int names :
       PortsNamed(op.operation().inputs, request.is_sequence ? "debug_name" : "names")) {
    if (op.shape(names).num_elements() == 0) continue;
    RETURN_IF_ERROR(op.RequireShape(names, op.shape(0)));
    request.names = names;
  }
  ASSIGN_OR_RETURN(request.features,
                   FeatureReader(op, request.is_sequence ? "context_" : "").Read());
  if (request.is_sequence) {
    ASSIGN_OR_RETURN(request.lists, FeatureReader(op, "feature_list_").Read());
  }
  return request;
}

void AddExampleOps(OpRegistry& ops) {
  AddPlainExampleOps(ops);
  AddSequenceExampleOps(ops);
  ops.Add("DecodeJSONExample", "json_examples: string -> binary_examples: string", "",
          ShapeOfFirstInput);
}

}  // namespace partita
