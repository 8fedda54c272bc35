#include "graph/link/link.h"

#include "tests/support/checks.h"
#include "tests/support/graph_text.h"

namespace partita::testing {
namespace {

using enum absl::StatusCode;

absl::StatusOr<Module> Link(const std::string& text) {
  const FunctionLibrary library = LibraryOf(text);
  return LinkFunction(*library.at("f"), library, HostAllocator::Default());
}

std::string Names(const Graph& graph) {
  std::string names;
  for (const Node& node : graph.nodes) names += node.origin->name + " ";
  return names;
}

TEST(LinkTest, OrdersByEdgesThenByPositionAndDropsWhatIsUnused) {
  const auto module = Link(FunctionText(
      "f", {"x"},
      {NodeText("last = AddV2(b:y:0, a:y:0)"), NodeText("a = Neg(x, ^c)"), NodeText("b = Neg(x)"),
       NodeText("unused = NoSuchOp(x)"), NodeText("c = Neg(x)")},
      {"last:z:0"}));
  ASSERT_TRUE(IsOk(module.status()));
  EXPECT_EQ(Names(module->functions[0]), "b c a last ");
  EXPECT_TRUE(module->functions[0].nodes[1].must_run);
}

TEST(LinkTest, FillsInDefaultsAndMakesEveryCallOneOp) {
  const auto module =
      Link(FunctionText("g", {"x"}, {NodeText("m = MatMul(x, x)")}, {"m:product:0"}) +
           FunctionText("f", {"x"}, {NodeText("call = g(x)", {})}, {"call:out0:0"}));
  ASSERT_TRUE(IsOk(module.status()));
  EXPECT_EQ(module->functions[0].nodes[0].def().name, "StatefulPartitionedCall");
  EXPECT_FALSE(module->functions[1].nodes[0].attrs().Bool("transpose_a"));
}

TEST(LinkTest, InstantiatesAFunctionForItsAttributes) {
  const std::string generic =
      "function { signature { name: 'sum' attr { name: 'T' type: 'type' } attr { name: 'N' type: "
      "'int' }"
      " input_arg { name: 'xs' type_attr: 'T' number_attr: 'N' } output_arg { name: 'y' type_attr: "
      "'T' } }" +
      NodeText("add = AddN(xs)", {"T", "placeholder: 'T'", "N", "placeholder: 'N'"}) +
      " ret { key: 'y' value: 'add:sum' } }";
  const auto module =
      Link(generic +
           FunctionText("f", {"x"},
                        {NodeText("two = sum(x, x)", {"T", "type: DT_INT32", "N", "i: 2"}),
                         NodeText("three = sum(x, x, x)", {"T", "type: DT_INT32", "N", "i: 3"})},
                        {"two:y:0", "three:y:0"}));
  ASSERT_TRUE(IsOk(module.status()));
  ASSERT_EQ(module->functions.size(), 3);
  EXPECT_EQ(module->functions[2].nodes[0].inputs.size(), 3);
}

TEST(LinkTest, OneRefusalListsEveryMissingOp) {
  EXPECT_TRUE(
      Fails(Link(FunctionText("g", {"x"}, {NodeText("a = Alpha(x)"), NodeText("b = Alpha(a:y:0)")},
                              {"b:y:0"}) +
                 FunctionText("f", {"x"}, {NodeText("c = g(x)"), NodeText("d = Beta(c:out0:0)")},
                              {"d:y:0"})),
            kUnimplemented,
            "Alpha (node 'b' in function 'g' and 1 more), Beta (node 'd' in function 'f')"));
}

TEST(LinkTest, NamesTheNodeAndTheCause) {
  const std::vector<std::string> call = {"f",    "func { name: 'f' }",     "Tin", "list {}",
                                         "Tout", "list { type: DT_INT32 }"};
  const std::vector<std::pair<std::string, std::string>> cases = {
      {NodeText("n = Neg(ghost:y:0)"), "no argument or node 'ghost'"},
      {NodeText("n = Neg(x, ^ghost)"), "'^ghost' names no node"},
      {NodeText("n = Neg(x, x)"), "has 2 inputs, but takes 1"},
      {NodeText("n = Neg(n:y:0)"), "cycle"},
      {NodeText("n = Neg(m:y:1)") + NodeText("m = Neg(x)"), "node 'm' has no output y:1"},
      {NodeText("n = Neg(x)", {}), "attribute 'T' is missing"},
      {NodeText("n = Neg(x)", {"T", "i: 3"}), "must be of kind type"},
      {NodeText("n = Neg(x)", {"T", "type: DT_STRING"}), "must be one of"},
      {NodeText("n = Neg(x)", {"T", "type: DT_FLOAT"}), "is int32, but must be float32"},
      {NodeText("n = Neg(x)", {"T", "placeholder: 'U'"}), "$U"},
      {NodeText("n = AddN(x)", {"T", "type: DT_INT32", "N", "i: 99999999999"}), "99999999999"},
      {NodeText("n = PartitionedCall()", call), "function 'f' has inputs (int32)"},
      {NodeText("n = AssignAdd(x, x)"), "must be a reference variable"},
  };
  for (const auto& [nodes, cause] : cases) {
    const absl::Status status =
        Link(FunctionText("f", {"x"}, {nodes, NodeText("y = Neg(x, ^n)")}, {"y:y:0"})).status();
    EXPECT_TRUE(Fails(status, kInvalidArgument, cause));
    EXPECT_TRUE(status.message().starts_with("node 'n'")) << status;
  }
}

TEST(LinkTest, ChecksWhatAFunctionReturns) {
  EXPECT_TRUE(Fails(Link(FunctionText("f", {"x"}, {}, {"lost:y:0"})), kInvalidArgument, "'lost'"));
  EXPECT_TRUE(Fails(Link(FunctionText("f", {"var"}, {}, {"var"})), kInvalidArgument,
                    "declared int32, but is resource"));
}

}  // namespace
}  // namespace partita::testing
