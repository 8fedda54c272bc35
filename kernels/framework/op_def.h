// The declaration of an op, which is the same on every device.
//
// An op, such as MatMul, has a name, a signature and attributes, all as in TensorFlow. It also has
// a shape rule, which checks the inputs' shapes and infers the outputs', and it may have traits and
// a role, which tell the compiler what it may assume. The code that computes an op on one kind of
// device is a kernel; see kernel.h.
//
// Ops are declared in kernels/ops, with OpRegistry::Add.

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

// Traits are flags that state general properties of an op, such as "has side effects" or "is
// elementwise". The compiler and the executor test them with OpDef::Is instead of listing op names.
// An op with no traits is a pure function of its inputs. A trait that implies others includes their
// bits.
enum OpTrait : uint32_t {
  // The op may give different results for the same inputs, so it is never constant-folded or merged
  // with an equal node.
  kStateful = 1 << 0,
  // The op has a side effect, so it matters even if nothing uses its outputs.
  kHasEffect = (1 << 1) | kStateful,
  // Each output is the input at the same position. The op needs no kernel.
  kIdentity = 1 << 2,
  // The output has the first input's elements, under the shape that the shape rule gives. The op
  // needs no kernel.
  kReshapesInput = 1 << 3,
  // The kernel works in place: its first output may be given the buffer of an input of the same
  // dtype and shape, if nothing else needs that input.
  kInPlace = 1 << 4,
  // The outputs depend only on the inputs' shapes, and not on their elements.
  kReadsOnlyShapes = 1 << 5,
  // The output is the attribute `value`.
  kConstant = 1 << 6,
  // The output is a tensor that the caller feeds.
  kPlaceholder = 1 << 7,
  // The output is a handle to the resource that the attributes `container` and `shared_name` name.
  kNamesResource = (1 << 8) | kStateful,
  // These three say what the op does to the resources whose handles are among its inputs.
  kReadsResource = (1 << 9) | kStateful,
  kWritesResource = (1 << 10) | kReadsResource | kHasEffect,
  // The op assigns its second input to the variable, or destroys the variable's value.
  kReplacesResource = (1 << 11) | kWritesResource,
  // The output is the variable's whole value.
  kReadsWholeVariable = (1 << 12) | kReadsResource,
  // The op advances its node's RandomStream, either to draw numbers (kRandom) or to count its runs.
  kHasRandomStream = (1 << 13) | kStateful,
  kRandom = (1 << 23) | kHasRandomStream,
  // These four mark ops that call functions. The executor runs them itself, without kernels.
  kCall = 1 << 14,
  kIf = 1 << 15,
  kCase = 1 << 16,
  kWhile = 1 << 17,
  // The op does nothing, and needs no kernel.
  kNoOp = 1 << 18,
  // The op gathers slices of its first input by the indices in its second. The axis is its third
  // input, or 0 if it has none.
  kGathers = 1 << 19,
  // The kernel writes into the output buffers that it is given, and keeps no reference to an input.
  // The memory planner may therefore put those tensors in the arena.
  kNoAliasing = 1 << 20,
  // Each output element depends only on the input elements at the same position, after
  // broadcasting. Such ops can be fused.
  kElementwise = (1 << 21) | kNoAliasing,
  // The op fails on some integer operands, such as a divisor of zero, but never on floats.
  kMayFailOnIntegers = 1 << 22,
  // The op runs functions that its inputs carry, as an iterator does. They may do anything to any
  // resource.
  kRunsUnknownFunctions = (1 << 24) | kWritesResource,
};

// One named input or output in an op's signature. It may stand for a list of tensors.
struct ArgDef {
  std::string name;
  // Exactly one of these three is set: a fixed dtype, the name of an attribute that holds the
  // dtype, or the name of an attribute that lists one dtype for each tensor.
  DType type = DType::kInvalid;
  std::string type_attr;
  std::string type_list_attr;
  // If it is set, this names the attribute that says how many tensors there are.
  std::string number_attr;
  // Whether the argument is a TensorFlow 1 reference variable rather than its value.
  bool is_ref = false;
  // Whether the shape rule reads the input's elements, as it does for the `shape` of Reshape. Such
  // an input stays in host memory, and a kernel is made for its particular values.
  bool is_host = false;
};

// The declaration of one attribute. An attribute with no default is required.
struct AttrDef {
  std::string name;
  AttrKind kind{};
  std::shared_ptr<const AttrValue> default_value;
  DTypeSet allowed_types = kAllTypes;
  std::vector<std::string> allowed_strings;
  // The lower bound on an int, or on the length of a list.
  std::optional<int64_t> minimum;
};

// One input or output tensor of a node, once lists have been expanded and dtypes resolved.
struct Port {
  const ArgDef* arg;
  DType dtype;
};

// A shape rule is an op's shape inference function. It checks everything that the inputs' shapes
// and the attributes can tell, so kernels need not, and it sets the outputs' shapes. It sees only
// fully known shapes. If an output's shape depends on data, the rule leaves it unset, and the
// kernel allocates that output.
using ShapeRule = absl::Status (*)(OpContext& op);

// Everything that is known about an op apart from its kernels.
struct OpDef {
  bool Is(OpTrait trait) const { return (traits & trait) == trait; }
  bool RunsFunctions() const { return (traits & (kCall | kIf | kCase | kWhile)) != 0; }

  // Checks the given attributes against their declarations and fills in the defaults. Attributes
  // that the op does not declare are dropped, since TensorFlow ignores them.
  absl::StatusOr<Attrs> CompleteAttrs(const Attrs& given) const;

  std::string name;
  std::vector<ArgDef> inputs;
  std::vector<ArgDef> outputs;
  std::vector<AttrDef> attrs;
  ShapeRule shape_rule = nullptr;
  uint32_t traits = 0;
  OpRole role{};
  // For an op on reference variables, this names the op on resource variables that linking replaces
  // it with.
  std::string resource_form;
};

// Expands a signature's inputs or outputs into one Port for each tensor, given a node's attributes.
absl::StatusOr<std::vector<Port>> ExpandArgs(std::span<const ArgDef> args, const Attrs& attrs);

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_OP_DEF_H_
