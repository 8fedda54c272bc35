// Fusion of elementwise ops and reductions. A group of nodes stays open, and is not yet in the new
// graph, for as long as only its own members use its values. Open groups therefore never depend on
// each other, and merging two of them cannot create a cycle.

#include <algorithm>
#include <map>

#include "kernels/framework/attr_value.h"
#include "kernels/ops/all_ops.h"
#include "server/compiler/analysis/fusion_domain.h"
#include "server/compiler/analysis/graph_queries.h"
#include "server/compiler/passes/passes.h"
#include "server/compiler/passes/shaped_rewriter.h"

namespace partita {
namespace {

using Granularity = FusedProgram::Granularity;

// This limit keeps a tile's scratch memory in the cache, and the time of the pass linear.
constexpr size_t kMaxMembers = 96;

struct FusionGroup {
  int64_t rows() const { return columns == 0 ? 0 : size / columns; }

  int64_t size = 0;
  int64_t columns = 0;
  std::vector<int> members;
};

// Marks, for each output, the inputs whose buffers it may overwrite in place.
void ChooseDonors(const std::vector<DType>& input_types, FusedProgram& program) {
  const int inputs = static_cast<int>(program.inputs.size());
  std::vector<int> last_reader(inputs);
  for (int i = 0; i < std::ssize(program.instructions); ++i) {
    for (const int operand : program.instructions[i].operands) {
      if (operand < inputs) last_reader[operand] = inputs + i;
    }
  }
  for (FusedProgram::Output& output : program.outputs) {
    const FusedProgram::Instruction& writer = program.instructions[output.value - inputs];
    if (writer.granularity != Granularity::kAll && writer.granularity != Granularity::kPerRow)
      continue;
    const int latest = writer.operation->def->Is(kInPlace) ? output.value : output.value - 1;
    for (int i = 0; i < std::min(inputs, 64); ++i) {
      if (program.inputs[i] == writer.granularity && last_reader[i] <= latest &&
          input_types[i] == writer.operation->outputs[0].dtype)
        output.donors |= uint64_t{1} << i;
    }
  }
}

class Fuser {
 public:
  explicit Fuser(const Graph& source)
      : source_(source), rewriter_(source), states_(source.nodes.size()) {}

  Graph Run() {
    CountUsesThroughReshapes();
    for (int index = 0; index < std::ssize(source_.nodes); ++index) {
      const Node& node = source_.nodes[index];
      if (states_[index].reshapes) continue;
      if (std::optional<FusionDomain> domain = FusionDomain::Of(source_, node)) {
        Join(index, *std::move(domain));
      } else {
        Keep(index);
      }
    }
    for (int group = 0; group < std::ssize(groups_); ++group) Close(group);
    for (const Value result : source_.results) Provide(result);
    return rewriter_.Finish();
  }

 private:
  struct State {
    // For a reshape, the value that it reshapes. The reshape is added only if some node needs it.
    std::optional<Value> reshapes;
    bool is_added = false;
    // Its uses, directly or through reshapes. WriteInstructions subtracts those within its group.
    int uses = 0;
    int open_group = -1;
    FusionDomain domain;
  };

  Value Root(Value value) const {
    return value.is_argument() ? value : states_[value.node].reshapes.value_or(value);
  }
  int OpenGroupOf(Value value) const {
    const Value root = Root(value);
    return root.is_argument() ? -1 : states_[root.node].open_group;
  }
  std::span<const Value> OperandsOf(int index, const FusionDomain& domain) const {
    return std::span(source_.nodes[index].inputs).first(domain.operands.size());
  }

  void CountUsesThroughReshapes() {
    const auto count = [&](const std::vector<Value>& values) {
      for (const Value value : values) {
        if (const Value root = Root(value); !root.is_argument()) ++states_[root.node].uses;
      }
    };
    for (size_t index = 0; index < source_.nodes.size(); ++index) {
      const Node& node = source_.nodes[index];
      if (node.Is(kReshapesInput) && !node.must_run && IsStatic(source_, node)) {
        states_[index].reshapes = Root(node.inputs[0]);
      } else {
        count(node.inputs);
      }
      if (node.must_run) ++states_[index].uses;
    }
    count(source_.results);
  }

  // Makes sure that the new graph has the value.
  void Provide(Value value) {
    if (const int group = OpenGroupOf(value); group >= 0) Close(group);
    if (value == Root(value) || std::exchange(states_[value.node].is_added, true)) return;
    rewriter_.SetOriginFrom(value.node);
    rewriter_.Replace(
        value.node, {rewriter_.Reshaped(rewriter_.Map(Root(value)), *KnownShape(source_, value))});
  }

  void Keep(int index) {
    for (const Value input : source_.nodes[index].inputs) Provide(input);
    rewriter_.Keep(index);
  }

  // Lets arithmetic on the results of a row reduction join that reduction's group.
  FusionDomain Adapted(int index, FusionDomain domain) const {
    if (domain.columns != 0 || domain.result != Granularity::kAll) return domain;
    for (const Value operand : OperandsOf(index, domain)) {
      const int group = OpenGroupOf(operand);
      if (group >= 0 && groups_[group].rows() == domain.size &&
          states_[Root(operand).node].domain.result == Granularity::kPerRow)
        return domain.PerRowOf(groups_[group].columns);
    }
    return domain;
  }

  bool CanJoin(int index, const FusionDomain& domain, const FusionGroup& joined, int other) const {
    const FusionGroup& group = groups_[other];
    if (group.size != joined.size || group.members.size() + joined.members.size() > kMaxMembers ||
        (group.columns != 0 && joined.columns != 0 && group.columns != joined.columns) ||
        source_.nodes[group.members[0]].device != source_.nodes[index].device)
      return false;
    const std::span<const Value> operands = OperandsOf(index, domain);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (OpenGroupOf(operands[i]) != other) continue;
      const Granularity has = states_[Root(operands[i]).node].domain.result;
      const Granularity wanted = domain.operands[i];
      const bool is_total = has == Granularity::kPerColumn || has == Granularity::kOne;
      const bool is_only_row =
          has == Granularity::kPerRow && wanted == Granularity::kOne && group.rows() == 1;
      if (is_total || (has != wanted && !is_only_row)) return false;
    }
    return true;
  }

  void Join(int index, FusionDomain domain) {
    domain = Adapted(index, std::move(domain));
    const int number = static_cast<int>(groups_.size());
    FusionGroup joined{.size = domain.size, .columns = domain.columns, .members = {index}};
    for (const Value operand : OperandsOf(index, domain)) {
      const int other = OpenGroupOf(operand);
      if (other < 0 || other == number) continue;
      if (!CanJoin(index, domain, joined, other)) {
        Close(other);
        continue;
      }
      const FusionGroup group = std::exchange(groups_[other], {});
      joined.columns = std::max(joined.columns, group.columns);
      joined.members.insert(joined.members.end(), group.members.begin(), group.members.end());
      for (const int member : group.members) states_[member].open_group = number;
    }
    states_[index].open_group = number;
    states_[index].domain = std::move(domain);
    groups_.push_back(std::move(joined));
  }

  void Close(int number) {
    FusionGroup group = std::exchange(groups_[number], {});
    std::ranges::sort(group.members);
    for (const int member : group.members) states_[member].open_group = -1;
    if (group.members.size() == 1) Keep(group.members[0]);
    if (group.members.size() > 1) AddFused(group);
  }

  // Writes the instructions, and returns the inputs as values of the source.
  std::vector<Value> WriteInstructions(const FusionGroup& group, FusedProgram& program) {
    const auto position_of = [&](Value value) {
      return std::ranges::find(group.members, value.node) - group.members.begin();
    };
    std::vector<Value> inputs;
    std::map<std::pair<Value, Granularity>, int> input_numbers;
    for (const int member : group.members) {
      const FusionDomain& domain = states_[member].domain;
      for (size_t i = 0; i < domain.operands.size(); ++i) {
        const Value root = Root(source_.nodes[member].inputs[i]);
        if (position_of(root) < std::ssize(group.members)) continue;
        if (!input_numbers.emplace(std::pair(root, domain.operands[i]), inputs.size()).second)
          continue;
        inputs.push_back(root);
        program.inputs.push_back(domain.operands[i]);
      }
    }
    for (const int member : group.members) {
      const FusionDomain& domain = states_[member].domain;
      FusedProgram::Instruction instruction{.operation = source_.nodes[member].operation,
                                            .granularity = domain.result};
      for (size_t i = 0; i < domain.operands.size(); ++i) {
        const Value root = Root(source_.nodes[member].inputs[i]);
        const auto input = input_numbers.find({root, domain.operands[i]});
        if (input != input_numbers.end()) {
          instruction.operands.push_back(input->second);
        } else {
          instruction.operands.push_back(static_cast<int>(std::ssize(inputs) + position_of(root)));
          --states_[root.node].uses;
        }
      }
      program.instructions.push_back(std::move(instruction));
    }
    return inputs;
  }

  void AddFused(const FusionGroup& group) {
    FusedProgram program{.size = group.size, .columns = group.columns};
    const Node& last = source_.nodes[group.members.back()];
    Node fused{.origin = last.origin, .device = last.device};
    std::vector<DType> input_types;
    for (const Value input : WriteInstructions(group, program)) {
      fused.inputs.push_back(rewriter_.Map(input));
      input_types.push_back(source_.TypeOf(input));
    }
    std::vector<DType> output_types;
    for (size_t i = 0; i < group.members.size(); ++i) {
      const Node& node = source_.nodes[group.members[i]];
      AddOriginalOps(node, fused);
      fused.must_run |= node.must_run;
      if (states_[group.members[i]].uses == 0) continue;
      const Value output = {.node = static_cast<int>(rewriter_.graph().nodes.size()),
                            .index = static_cast<int>(output_types.size())};
      rewriter_.Replace(group.members[i], {output});
      output_types.push_back(node.operation->outputs[0].dtype);
      fused.output_shapes.push_back(node.output_shapes[0]);
      program.outputs.push_back({.value = static_cast<int>(input_types.size() + i),
                                 .shape = node.output_shapes[0].value()});
    }
    ChooseDonors(input_types, program);
    Attrs attrs;
    attrs.Set("Tin", std::move(input_types));
    attrs.Set("Tout", std::move(output_types));
    Operation operation = Operation::Create(LoweredOps().Get("Fused"), attrs).value();
    operation.fused = std::make_shared<const FusedProgram>(std::move(program));
    fused.operation = std::make_shared<const Operation>(std::move(operation));
    rewriter_.Add(std::move(fused));
  }

  const Graph& source_;
  ShapedRewriter rewriter_;
  // Indexed by source node.
  std::vector<State> states_;
  // A group is empty once it has been closed, or merged into another.
  std::vector<FusionGroup> groups_;
};

}  // namespace

Graph Fuse(const Graph& graph) { return Fuser(graph).Run(); }

}  // namespace partita
