// Short ways to write TensorFlow's text format in tests.

#ifndef PARTITA_TESTS_SUPPORT_GRAPH_TEXT_H_
#define PARTITA_TESTS_SUPPORT_GRAPH_TEXT_H_

#include <string>
#include <string_view>
#include <vector>

#include "graph/import/library.h"

namespace partita::testing {

// NodeText("sum = AddV2(x, y)", "T", "type: DT_INT32", ...)
std::string NodeText(std::string_view line,
                     const std::vector<std::string>& attrs = {"T", "type: DT_INT32"});
std::string ConstText(std::string_view name, int value);

// A function whose outputs are int32, as are its inputs unless their names start
// with "var". `returns` gives the tensor of each output.
std::string FunctionText(std::string_view name, const std::vector<std::string>& inputs,
                         const std::vector<std::string>& nodes,
                         const std::vector<std::string>& returns);

// Aborts if the text does not parse.
FunctionLibrary LibraryOf(std::string_view text);

}  // namespace partita::testing

#endif  // PARTITA_TESTS_SUPPORT_GRAPH_TEXT_H_
