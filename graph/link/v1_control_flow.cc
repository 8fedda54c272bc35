// A Switch does not become a node. It only adds its predicate to the guard of the nodes that depend
// on it (see guarded_graph.h). A loop's frame becomes the body of a While that runs the whole
// frame, condition included, and repeats for as long as that condition was true.

#include "graph/link/v1_control_flow.h"

#include <algorithm>
#include <array>

#include "absl/strings/strip.h"
#include "graph/ir/node_errors.h"
#include "graph/ir/order.h"
#include "graph/link/guarded_graph.h"

namespace partita {
namespace {

constexpr int kMaxLoopNesting = 100;
constexpr size_t kMaxGuardSize = 256;

enum class Role : uint8_t {
  kSwitch,
  kMerge,
  kEnter,
  kExit,
  kNextIteration,
  kLoopCond,
  kControlTrigger,
  kOrdinary
};

Role RoleOf(const Node& node) {
  static constexpr std::array<std::string_view, 7> kNames = {
      "Switch", "Merge", "Enter", "Exit", "NextIteration", "LoopCond", "ControlTrigger"};
  return static_cast<Role>(std::ranges::find(kNames, absl::StripPrefix(node.def().name, "Ref")) -
                           kNames.begin());
}

// The nodes of one loop, including its Enter and Exit nodes. Frame 0 is the graph itself.
struct LoopFrame {
  int parent = -1;
  int depth = 0;
  std::vector<int> nodes;
  std::map<std::string, int> children;
};

class ControlFlowLowering {
 public:
  ControlFlowLowering(const Graph& source, const BackEdges& back_edges, Instantiator& instantiator)
      : source_(source),
        back_edges_(back_edges),
        instantiator_(instantiator),
        frames_(1),
        frame_of_(source.nodes.size()),
        guards_(source.nodes.size()),
        outputs_(source.nodes.size()) {}

  absl::StatusOr<Graph> Run() {
    for (int index = 0; index < std::ssize(source_.nodes); ++index)
      RETURN_IF_ERROR(WithNodeContext(AssignFrame(index), node(index)));
    GuardedGraph out(source_.name, source_.arg_types, instantiator_);
    RETURN_IF_ERROR(EmitFrame(0, out));
    std::vector<Value> results;
    for (const Value result : source_.results) {
      if (OutputFrame(result.node) != 0)
        return WithNodeContext(InvalidArgument("it is inside a loop, so it cannot be a result"),
                               node(result.node));
      if (!result.is_argument()) out.Require(node(result.node), Lookup(result).guard);
      results.push_back(Lookup(result).value);
    }
    return out.Finish(std::move(results));
  }

 private:
  const Node& node(int index) const { return source_.nodes[index]; }

  int OutputFrame(int index) const {
    if (index == Value::kArgument) return 0;
    return RoleOf(node(index)) == Role::kExit ? frames_[frame_of_[index]].parent : frame_of_[index];
  }

  std::vector<int> Predecessors(int index) const {
    std::vector<int> nodes = node(index).control_inputs;
    for (const Value input : node(index).inputs) nodes.push_back(input.node);
    return nodes;
  }

  absl::Status AssignFrame(int index) {
    const std::vector<int> before = Predecessors(index);
    int frame = before.empty() ? 0 : OutputFrame(before[0]);
    if (!std::ranges::all_of(before, [&](int other) { return OutputFrame(other) == frame; })) {
      return InvalidArgument("its inputs come from different loops");
    }
    const Role role = RoleOf(node(index));
    if (role == Role::kEnter) {
      const auto [child, is_new] =
          frames_[frame].children.emplace(node(index).attrs().String("frame_name"), frames_.size());
      const int parent = std::exchange(frame, child->second);
      if (is_new) frames_.push_back({.parent = parent, .depth = frames_[parent].depth + 1});
      if (frames_[frame].depth > kMaxLoopNesting)
        return ResourceExhausted("loops are nested more than ", kMaxLoopNesting, " deep");
    } else if (frame == 0 && (role == Role::kExit || role == Role::kNextIteration)) {
      return InvalidArgument("it is not inside a loop");
    }
    if (role == Role::kNextIteration) next_iterations_[node(index).origin.get()] = index;
    frame_of_[index] = frame;
    frames_[frame].nodes.push_back(index);
    return absl::OkStatus();
  }

  GuardedValue Lookup(Value value) const {
    return value.is_argument() ? GuardedValue{.value = value} : outputs_[value.node][value.index];
  }

  // A node runs only if all that it waits for did.
  Guard GuardOfInputs(int index) const {
    Guard guard;
    for (const int control : node(index).control_inputs)
      guard.insert(guards_[control].begin(), guards_[control].end());
    for (const Value input : node(index).inputs) guard.merge(Lookup(input).guard);
    return guard;
  }

  // Sorts the frame's own nodes and its inner loops so that each inner loop can run as one step. An
  // inner loop is represented by its last node.
  absl::StatusOr<std::vector<int>> OrderSteps(int frame) const {
    std::vector<int> steps = frames_[frame].nodes;
    for (const auto& [name, child] : frames_[frame].children)
      steps.push_back(frames_[child].nodes.back());
    std::ranges::sort(steps);
    const auto step_of = [&](int index) {
      const int member = frame_of_[index] == frame ? index : frames_[frame_of_[index]].nodes.back();
      return static_cast<int>(std::ranges::lower_bound(steps, member) - steps.begin());
    };
    // A graph with one node for each step, and only the edges, is sorted. Its results track where
    // each node ends up.
    Graph order;
    for (const int step : steps) {
      Node stand_in{.origin = node(step).origin, .operation = node(step).operation};
      const bool is_loop = frame_of_[step] != frame;
      for (const int member : is_loop ? frames_[frame_of_[step]].nodes : std::vector{step}) {
        if ((RoleOf(node(member)) == Role::kEnter) != is_loop) continue;
        for (const int before : Predecessors(member)) {
          if (before != Value::kArgument) stand_in.control_inputs.push_back(step_of(before));
        }
      }
      order.results.push_back({.node = static_cast<int>(order.nodes.size())});
      order.nodes.push_back(std::move(stand_in));
    }
    RETURN_IF_ERROR(SortNodes(order));
    std::vector<int> sorted(steps.size());
    for (size_t i = 0; i < steps.size(); ++i) sorted[order.results[i].node] = steps[i];
    return sorted;
  }

  absl::Status EmitFrame(int frame, GuardedGraph& out) {
    ASSIGN_OR_RETURN(const std::vector<int> steps, OrderSteps(frame));
    for (const int step : steps) {
      RETURN_IF_ERROR(frame_of_[step] == frame ? WithNodeContext(EmitNode(step, out), node(step))
                                               : EmitLoop(frame_of_[step], out));
    }
    return absl::OkStatus();
  }

  absl::Status EmitNode(int index, GuardedGraph& out) {
    // FindCarried has already made this node an argument of the loop's body.
    if (!outputs_[index].empty()) return absl::OkStatus();
    const Role role = RoleOf(node(index));
    if (role == Role::kControlTrigger) return absl::OkStatus();
    std::vector<GuardedValue> inputs;
    for (const Value input : node(index).inputs) inputs.push_back(Lookup(input));
    if (role == Role::kMerge) {
      if (inputs.empty()) return InvalidArgument("it has no input from outside its loop");
      outputs_[index] = out.Merge(node(index), inputs);
      guards_[index] = outputs_[index][0].guard;
      return absl::OkStatus();
    }
    const Guard& guard = guards_[index] = GuardOfInputs(index);
    if (guard.size() > kMaxGuardSize)
      return ResourceExhausted("it depends on more than ", kMaxGuardSize, " conditions");
    if (role == Role::kSwitch) {
      const Value predicate = out.Predicate(node(index), inputs[1]);
      for (const bool branch : {false, true}) {
        outputs_[index]
            .emplace_back(GuardedValue{.value = inputs[0].value, .guard = guard})
            .guard.emplace(predicate, branch);
      }
    } else if (role != Role::kOrdinary) {
      outputs_[index] = {{.value = inputs[0].value, .guard = guard}};
    } else {
      Node copy = node(index);
      for (size_t i = 0; i < inputs.size(); ++i) copy.inputs[i] = inputs[i].value;
      for (const Value output : out.Add(std::move(copy), guard))
        outputs_[index].push_back({.value = output, .guard = guard});
    }
    return absl::OkStatus();
  }

  // A loop-carried value of the While.
  struct Carried {
    Value initial;
    // The node whose output is its next value.
    int next;
  };

  // Returns the loop-carried values, of which the first is the condition. It also makes the frame's
  // Enter nodes and head Merge nodes into arguments of the body.
  absl::StatusOr<std::vector<Carried>> FindCarried(int frame, GuardedGraph& out) {
    const std::vector<int>& members = frames_[frame].nodes;
    const auto is_condition = [&](int index) { return RoleOf(node(index)) == Role::kLoopCond; };
    if (std::ranges::count_if(members, is_condition) != 1) {
      return WithNodeContext(InvalidArgument("its loop must have exactly one LoopCond"),
                             node(members[0]));
    }
    std::vector<Carried> carried = {
        {.initial = out.Constant(node(members[0]), Tensor::Scalar(true)),
         .next = *std::ranges::find_if(members, is_condition)}};
    const auto carry = [&](Value initial, int next) {
      carried.push_back({.initial = initial, .next = next});
      return GuardedValue{.value = Value::Argument(static_cast<int>(carried.size()) - 1)};
    };
    for (const int index : members) {
      const Node& member = node(index);
      const auto back_edge = back_edges_.find(member.origin.get());
      if (RoleOf(member) == Role::kEnter) {
        outputs_[index] = {carry(Lookup(member.inputs[0]).value, index)};
      } else if (RoleOf(member) == Role::kExit) {
        carry(out.Placeholder(member, member.operation->outputs[0].dtype), index);
      } else if (RoleOf(member) == Role::kMerge && back_edge != back_edges_.end()) {
        const int next = next_iterations_.at(back_edge->second);
        if (member.inputs.size() != 1 || RoleOf(node(member.inputs[0].node)) != Role::kEnter ||
            frame_of_[next] != frame ||
            node(next).operation->outputs[0].dtype != member.operation->outputs[0].dtype) {
          return WithNodeContext(
              InvalidArgument(
                  "it must merge one Enter with a NextIteration of the same loop and dtype"),
              member);
        }
        // The Merge reuses the Enter's loop-carried value if it can, so that nothing else keeps the
        // initial tensor alive.
        const GuardedValue current = outputs_[member.inputs[0].node][0];
        Carried& slot = carried[current.value.index];
        const bool is_free =
            slot.next == member.inputs[0].node && !node(slot.next).attrs().Bool("is_constant");
        if (is_free) slot.next = next;
        outputs_[index] = {is_free ? current : carry(slot.initial, next)};
        outputs_[index].push_back(
            carry(out.Constant(member, Tensor::Scalar<int32_t>(0)), kLaterRound));
      }
    }
    return carried;
  }

  absl::Status EmitLoop(int frame, GuardedGraph& out) {
    const std::vector<int>& members = frames_[frame].nodes;
    Guard guard;
    for (const int index : members) {
      if (RoleOf(node(index)) == Role::kEnter) guard.merge(GuardOfInputs(index));
    }
    ASSIGN_OR_RETURN(const std::vector<Carried> carried, FindCarried(frame, out));
    const Node& condition = node(carried[0].next);
    std::vector<Value> initial;
    std::vector<DType> dtypes;
    dtypes.reserve(carried.size());
    for (const Carried& value : carried)
      dtypes.push_back(out.TypeOf(initial.emplace_back(value.initial)));

    GuardedGraph body(source_.name, dtypes, instantiator_);
    RETURN_IF_ERROR(EmitFrame(frame, body));
    const Value one = body.Constant(condition, Tensor::Scalar<int32_t>(1));
    std::vector<Value> results;
    results.reserve(carried.size());
    for (const Carried& value : carried)
      results.push_back(value.next == kLaterRound ? one : outputs_[value.next][0].value);

    Graph goes_on{.name = source_.name, .arg_types = dtypes, .results = {Value::Argument(0)}};
    const std::vector<Value> last =
        out.Add(out.While(condition, std::move(initial), std::move(goes_on),
                          body.Finish(std::move(results))),
                guard);
    for (size_t i = 0; i < carried.size(); ++i) {
      const int next = carried[i].next;
      if (next == kLaterRound || RoleOf(node(next)) != Role::kExit) continue;
      outputs_[next] = {{.value = last[i], .guard = guard}};
      guards_[next] = guard;
    }
    return absl::OkStatus();
  }

  // A special Carried::next for a head Merge's second output, which is 0 in the first iteration and
  // 1 in the later ones.
  static constexpr int kLaterRound = -1;

  const Graph& source_;
  const BackEdges& back_edges_;
  Instantiator& instantiator_;
  std::vector<LoopFrame> frames_;
  std::map<const Origin*, int> next_iterations_;
  // These three are indexed by source node. Values and guards belong to the graph that the node's
  // frame becomes.
  std::vector<int> frame_of_;
  std::vector<Guard> guards_;
  std::vector<std::vector<GuardedValue>> outputs_;
};

}  // namespace

bool HasDataflowOps(const Graph& graph) {
  return std::ranges::any_of(graph.nodes,
                             [](const Node& node) { return RoleOf(node) != Role::kOrdinary; });
}

BackEdges CutBackEdges(Graph& graph) {
  BackEdges back_edges;
  for (Node& node : graph.nodes) {
    if (RoleOf(node) != Role::kMerge) continue;
    const auto closes_loop = [&](Value input) {
      return !input.is_argument() && RoleOf(graph.nodes[input.node]) == Role::kNextIteration;
    };
    const auto back_edge = std::ranges::find_if(node.inputs, closes_loop);
    if (back_edge == node.inputs.end()) continue;
    back_edges[node.origin.get()] = graph.nodes[back_edge->node].origin.get();
    node.inputs.erase(back_edge);
  }
  return back_edges;
}

absl::StatusOr<Graph> LowerDataflow(const Graph& graph, const BackEdges& back_edges,
                                    Instantiator& instantiator) {
  return ControlFlowLowering(graph, back_edges, instantiator).Run();
}

}  // namespace partita
