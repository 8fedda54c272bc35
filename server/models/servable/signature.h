// The signatures of a SavedModel: the named inputs and outputs that it offers to callers.

#ifndef PARTITA_SERVER_MODELS_SERVABLE_SIGNATURE_H_
#define PARTITA_SERVER_MODELS_SERVABLE_SIGNATURE_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_join.h"
#include "graph/import/stored_graph.h"

namespace partita {

inline constexpr std::string_view kDefaultSignature = "serving_default";

// Tensors by their aliases in a signature.
using NamedTensors = std::map<std::string, Tensor>;

// A decoded SignatureDef.
struct Signature {
  struct Port {
    // The tensor's name in the graph. Empty for a sparse or ragged value, which no request can
    // hold.
    std::string tensor;
    // These three are only for an input. A request may leave out one that has a fallback.
    DType dtype = DType::kInvalid;
    PartialShape shape;
    Tensor fallback;
    // Why no call can feed or fetch it.
    absl::Status problem;
  };

  std::string name;
  std::string method;
  std::map<std::string, Port> inputs;
  std::map<std::string, Port> outputs;
  // Why a call for all of its outputs fails. One with an output filter may still succeed.
  absl::Status problem;
};

// Decodes a serialised SignatureDef. An error in one input or output becomes that port's problem.
absl::StatusOr<Signature> DecodeSignature(const std::string& name, const std::string& bytes,
                                          const StoredGraph& graph, Allocator& allocator);

// Returns the error for a call that fails because of the model, and not because of the request.
absl::Status CannotRun(const Signature& signature, const absl::Status& cause);

// Checks the names and dtypes of a request's tensors, and returns them in the order of the inputs.
absl::StatusOr<std::vector<Tensor>> ArgumentsOf(const Signature& signature,
                                                const NamedTensors& inputs);

// If an input's shape differs from the declared one, adds that to a call's error as the likely
// cause. Such inputs are not refused in advance, since TensorFlow Serving accepts them.
absl::Status WithShapeMismatch(const absl::Status& status, const Signature& signature,
                               const NamedTensors& inputs);

// Returns the name that TensorFlow Serving's errors give a dtype.
inline std::string_view TensorFlowName(DType dtype) {
  if (dtype == DType::kFloat16) return "half";
  if (dtype == DType::kFloat32) return "float";
  return dtype == DType::kFloat64 ? "double" : DTypeName(dtype);
}

// Lists a map's keys as TensorFlow Serving's errors do: {a,b}.
template <typename Map>
std::string KeysOf(const Map& map) {
  const auto add = [](std::string* out, const auto& item) { *out += item.first; };
  return absl::StrCat("{", absl::StrJoin(map, ",", add), "}");
}

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_SERVABLE_SIGNATURE_H_
