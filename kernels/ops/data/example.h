// The features that a ParseExample or ParseSequenceExample op asks for, in one form for all of
// their versions.

#ifndef PARTITA_KERNELS_OPS_DATA_EXAMPLE_H_
#define PARTITA_KERNELS_OPS_DATA_EXAMPLE_H_

#include <optional>
#include <string>
#include <vector>

#include "kernels/framework/op_context.h"

namespace partita {

// In the three structs below, each int is the number of an input or an output of the op. A "list"
// is a feature list of a SequenceExample, which has values for each of several steps.

struct SparseFeature {
  std::string key;
  int indices = 0;
  int values = 0;
  int shape = 0;
};

struct DenseFeature {
  std::string key;
  // The shape of one example's values, of which the first size may be unknown. For a list, it is
  // the shape of one step.
  PartialShape shape;
  int values = 0;
  // The input that holds the default value. Lists have none.
  int fallback = 0;
  // These two apply only to lists.
  bool may_be_absent = false;
  std::optional<int> lengths;
};

struct RaggedFeature {
  std::string key;
  int values = 0;
  // The output that says where each example's values start, or each step's for a list.
  int splits = 0;
  // For a list, the output that says where each example's steps start.
  std::optional<int> outer_splits;
};

struct FeatureSet {
  std::vector<SparseFeature> sparse;
  std::vector<DenseFeature> dense;
  std::vector<RaggedFeature> ragged;
};

struct ExampleRequest {
  // Reads the op, and checks everything that its shapes, keys and attributes can tell.
  static absl::StatusOr<ExampleRequest> Of(const OpContext& op);

  bool is_sequence = false;
  // The input that holds the examples' names, which are used in error messages.
  std::optional<int> names;
  FeatureSet features;
  FeatureSet lists;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_DATA_EXAMPLE_H_
