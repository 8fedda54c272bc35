// What an op means, on whichever device it runs.

#ifndef PARTITA_KERNELS_FRAMEWORK_OP_DEF_H_
#define PARTITA_KERNELS_FRAMEWORK_OP_DEF_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/framework/attrs.h"

namespace partita {

enum class AttrKind : uint8_t;
class OpContext;
// Declared in op_role.h.
enum class OpRole : uint8_t;

// Passes and the executor read these, never an op's name.
enum OpTrait : uint32_t {
  // May give another result for the same inputs: never folded or merged.
  kStateful = 1 << 0,
  // Matters even when nothing uses its outputs.
  kHasEffect = (1 << 1) | kStateful,
  // Each output is the input at its position.
  kIdentity = 1 << 2,
  // The output is the first input's elements under another shape.
  kReshapesInput = 1 << 3,
  // The first output may take over an input of the same dtype and shape.
  kInPlace = 1 << 4,
  // The outputs depend on the inputs' shapes alone.
  kReadsOnlyShapes = 1 << 5,
  // The output is the attribute `value`.
  kConstant = 1 << 6,
  // Stands for a tensor that the caller feeds.
  kPlaceholder = 1 << 7,
  // The output is a handle to what `container` and `shared_name` name.
  kNamesResource = (1 << 8) | kStateful,
  // These three say what the op does to the resources among its inputs.
  kReadsResource = (1 << 9) | kStateful,
  kWritesResource = (1 << 10) | kReadsResource | kHasEffect,
  // Gives the variable the second input as its value, or takes its value away.
  kReplacesResource = (1 << 11) | kWritesResource,
  // The output is the value of the variable.
  kReadsWholeVariable = (1 << 12) | kReadsResource,
  // Advances the node's RandomStream, whether to draw from it or to count its own runs.
  kHasStream = (1 << 13) | kStateful,
  kRandom = (1 << 23) | kHasStream,
  // Ops that run functions. The executor runs these itself.
  kCall = 1 << 14,
  kIf = 1 << 15,
  kCase = 1 << 16,
  kWhile = 1 << 17,
  // Does nothing.
  kNoOp = 1 << 18,
  // Picks parts of its first input by the indices in its second, along the axis
  // in its third, or else the first.
  kGathers = 1 << 19,
  // Its kernel fills the outputs that it is given, and keeps no reference to an input.
  kSharesNothing = 1 << 20,
  // Each element of the output depends on the broadcast inputs' elements at its position alone.
  kElementwise = (1 << 21) | kSharesNothing,
  // Fails on some integer operands, such as a divisor of zero.
  kRefusesIntegers = 1 << 22,
  // Runs functions that its inputs bring, which may do anything to any resource.
  kRunsUnknownFunctions = (1 << 24) | kWritesResource,
};

// One named input or output, which may stand for several tensors.
struct ArgDef {
  std::string name;
  // Exactly one of these three gives the dtype.
  DType type = DType::kInvalid;
  std::string type_attr;
  std::string type_list_attr;
  // If set, the attribute that says how many tensors there are.
  std::string number_attr;
  // A reference variable rather than its value.
  bool is_ref = false;
  // The shape rule reads the elements, so they stay in host memory.
  bool is_host = false;
};

struct AttrDef {
  std::string name;
  AttrKind kind{};
  std::shared_ptr<const AttrValue> default_value;
  DTypeSet allowed_types = kAllTypes;
  std::vector<std::string> allowed_strings;
  // Of an int, or of a list's length.
  std::optional<int64_t> minimum;
};

// One tensor of a node.
struct Port {
  const ArgDef* arg;
  DType dtype;
};

// Checks the inputs' shapes and sets the outputs'. An output that it leaves
// unset depends on data, and the kernel provides it.
using ShapeRule = absl::Status (*)(OpContext& op);

struct OpDef {
  bool Is(OpTrait trait) const { return (traits & trait) == trait; }
  bool RunsFunctions() const { return (traits & (kCall | kIf | kCase | kWhile)) != 0; }

  // The declared attributes, checked and with defaults filled in. Others are
  // left out, as TensorFlow ignores them.
  absl::StatusOr<Attrs> CompleteAttrs(const Attrs& given) const;

  std::string name;
  std::vector<ArgDef> inputs;
  std::vector<ArgDef> outputs;
  std::vector<AttrDef> attrs;
  ShapeRule shape_rule = nullptr;
  uint32_t traits = 0;
  OpRole role{};
  // For an op on reference variables, the op on resources that replaces it.
  std::string resource_form;
};

// The tensors that `args` stand for under these attributes.
absl::StatusOr<std::vector<Port>> ExpandArgs(std::span<const ArgDef> args, const Attrs& attrs);

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_OP_DEF_H_
