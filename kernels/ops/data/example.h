// What an op that parses examples asks for, whichever of their forms it has.

#ifndef PARTITA_KERNELS_OPS_DATA_EXAMPLE_H_
#define PARTITA_KERNELS_OPS_DATA_EXAMPLE_H_

#include <optional>
#include <string>
#include <vector>

#include "kernels/framework/op_context.h"

namespace partita {

// In these, an int is the number of an input or an output.

struct SparseFeature {
  std::string key;
  int indices = 0;
  int values = 0;
  int shape = 0;
};

struct DenseFeature {
  std::string key;
  // Of the values in one example, where the first size may be unknown; or in one step of a list.
  PartialShape shape;
  int values = 0;
  // Not of a list.
  int fallback = 0;
  // Only of a list.
  bool may_be_absent = false;
  std::optional<int> lengths;
};

struct RaggedFeature {
  std::string key;
  int values = 0;
  // Where each example's values start, or each step's.
  int splits = 0;
  // Of a list: where each example's steps start.
  std::optional<int> outer_splits;
};

struct FeatureSet {
  std::vector<SparseFeature> sparse;
  std::vector<DenseFeature> dense;
  std::vector<RaggedFeature> ragged;
};

struct ExampleRequest {
  // Checks all that the shapes, the keys and the attributes can tell.
  static absl::StatusOr<ExampleRequest> Of(const OpContext& op);

  bool is_sequence = false;
  // The examples' names, for errors.
  std::optional<int> names;
  FeatureSet features;
  FeatureSet lists;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_DATA_EXAMPLE_H_
