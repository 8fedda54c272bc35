// Kernels for the SetOperation ops and SetSize.

#include <algorithm>
#include <functional>
#include <iterator>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "kernels/cpu/common/indices.h"
#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/rows.h"
#include "kernels/cpu/sparse/sparse_tensor.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// A tensor of sets.
struct Sets {
  // The tensor's shape without its last axis.
  Dims dims;
  Tensor values;
  // For each value, the row-major position of its set.
  Dims positions;
};

Sets ReadDenseSets(const Tensor& tensor) {
  Sets sets{.dims = tensor.shape().Sub(0, tensor.rank() - 1).dims(), .values = tensor};
  for (int64_t i = 0; i < tensor.size(); ++i) {
    PollInterrupt();
    sets.positions.push_back(i / tensor.dim(-1));
  }
  return sets;
}

absl::StatusOr<Sets> ReadSparseSets(const KernelContext& context, int first, bool requires_order) {
  ASSIGN_OR_RETURN(const SparseTensor sparse, SparseTensor::Read(context, first));
  Sets sets{.dims = Dims(sparse.dims.begin(), sparse.dims.end() - 1), .values = sparse.values};
  RETURN_IF_ERROR(CountElements(sets.dims).status());
  if (requires_order) RETURN_IF_ERROR(sparse.indices.RequireAscending());
  for (int64_t entry = 0; entry < sparse.indices.size(); ++entry) {
    ASSIGN_OR_RETURN(sets.positions.emplace_back(), Flatten(sparse.indices[entry], sets.dims));
  }
  return sets;
}

// A value in a set. It is an integer or a string, and the other field is left empty.
struct Member {
  friend auto operator<=>(const Member&, const Member&) = default;

  int64_t position = 0;
  int64_t number = 0;
  std::string_view text;
};

// Returns the members of all the sets, sorted and without repeats.
std::vector<Member> MembersOf(const Sets& sets) {
  const bool has_text = sets.values.dtype() == DType::kString;
  const Dims numbers = InterruptibleIntegers(sets.values);
  std::vector<Member> members = InterruptibleVector<Member>(std::ssize(sets.positions));
  for (size_t i = 0; i < members.size(); ++i) {
    PollInterrupt();
    members[i].position = sets.positions[i];
    if (has_text) {
      members[i].text = sets.values.data<std::string>()[i];
    } else {
      members[i].number = numbers[i];
    }
  }
  std::sort(members.begin(), members.end(), Polling(std::less()));
  members.erase(std::unique(members.begin(), members.end()), members.end());
  return members;
}

absl::Status OutputMembers(KernelContext& context, const std::vector<Member>& members,
                           const Dims& dims) {
  const int64_t rank = std::ssize(dims) + 1;
  RETURN_IF_ERROR(context.AllocateOutput(0, {std::ssize(members), rank}));
  RETURN_IF_ERROR(context.AllocateOutput(1, {std::ssize(members)}));
  Tensor& values = context.output(1);
  int64_t largest = 0;
  for (int64_t i = 0, place = 0; i < std::ssize(members); ++i) {
    PollInterrupt();
    place = i > 0 && members[i - 1].position == members[i].position ? place + 1 : 0;
    largest = std::max(largest, place + 1);
    int64_t* index = context.output(0).mutable_data<int64_t>() + i * rank;
    Unflatten(members[i].position, dims, index);
    index[rank - 1] = place;
    if (values.dtype() == DType::kString) {
      values.mutable_data<std::string>()[i] = members[i].text;
    } else {
      SetIntegerAt(values, i, members[i].number);
    }
  }
  return OutputIntegers(context, 2, Join(dims, Dims{largest}));
}

enum class SetOperation : uint8_t { kAMinusB, kBMinusA, kIntersection, kUnion };

struct SetParams {
  SetOperation operation = SetOperation::kUnion;
  int num_dense = 0;
  bool requires_order = false;
};

absl::Status Operate(const SetParams& params, KernelContext& context) {
  ASSIGN_OR_RETURN(const Sets a, params.num_dense > 0
                                     ? ReadDenseSets(context.input(0))
                                     : ReadSparseSets(context, 0, params.requires_order));
  ASSIGN_OR_RETURN(const Sets b,
                   params.num_dense > 1
                       ? ReadDenseSets(context.input(1))
                       : ReadSparseSets(context, context.num_inputs() - 3, params.requires_order));
  if (a.dims != b.dims) {
    return InvalidArgument("the operands have sets in different shapes: ", DimsToString(a.dims),
                           " and ", DimsToString(b.dims));
  }
  RETURN_IF_ERROR(context.RequireMemory(a.values.size() + b.values.size(), 2 * sizeof(Member)));
  std::vector<Member> first = MembersOf(a);
  std::vector<Member> second = MembersOf(b);
  if (params.operation == SetOperation::kBMinusA) std::swap(first, second);
  std::vector<Member> result;
  if (params.operation == SetOperation::kUnion) {
    std::ranges::set_union(first, second, std::back_inserter(result), Polling(std::less()));
  } else if (params.operation == SetOperation::kIntersection) {
    std::ranges::set_intersection(first, second, std::back_inserter(result), Polling(std::less()));
  } else {
    std::ranges::set_difference(first, second, std::back_inserter(result), Polling(std::less()));
  }
  return OutputMembers(context, result, a.dims);
}

absl::StatusOr<SetOperation> ParseSetOperation(std::string_view given) {
  const std::string name = absl::AsciiStrToLower(given);
  if (name == "a-b") return SetOperation::kAMinusB;
  if (name == "b-a") return SetOperation::kBMinusA;
  if (name == "intersection") return SetOperation::kIntersection;
  if (name == "union") return SetOperation::kUnion;
  return InvalidArgument("set_operation must be a-b, b-a, intersection or union, but is ", given);
}

KernelFactory Operating(int num_dense) {
  return [=](const OpContext& op) -> absl::StatusOr<Kernel> {
    SetParams params{.num_dense = num_dense, .requires_order = op.attrs().Bool("validate_indices")};
    ASSIGN_OR_RETURN(params.operation, ParseSetOperation(op.attrs().String("set_operation")));
    return MakeKernel(Operate, params);
  };
}

absl::Status Size(const bool& requires_order, KernelContext& context) {
  ASSIGN_OR_RETURN(const Sets sets, ReadSparseSets(context, 0, requires_order));
  RETURN_IF_ERROR(AllocateZeroedOutput(context, 0, sets.dims));
  RETURN_IF_ERROR(context.RequireMemory(sets.values.size(), sizeof(Member)));
  for (const Member& member : MembersOf(sets)) {
    PollInterrupt();
    ++context.output(0).mutable_data<int32_t>()[member.position];
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeSize(const OpContext& op) {
  return MakeKernel(Size, op.attrs().Bool("validate_indices"));
}

}  // namespace

void AddSetsKernels(KernelRegistry& kernels) {
  kernels.Add("DenseToDenseSetOperation", Operating(2));
  kernels.Add("DenseToSparseSetOperation", Operating(1));
  kernels.Add("SparseToSparseSetOperation", Operating(0));
  kernels.Add("SetSize", MakeSize);
}

}  // namespace partita
