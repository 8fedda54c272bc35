// What import and export share about FunctionDef.

#ifndef PARTITA_GRAPH_IMPORT_FUNCTION_PROTO_H_
#define PARTITA_GRAPH_IMPORT_FUNCTION_PROTO_H_

#include <string>
#include <string_view>

namespace tensorflow {
class FunctionDef;
}  // namespace tensorflow

namespace partita {

// A library lists gradients apart from their functions. Kept in this attribute instead, they
// are stored, compared and replaced with them.
inline constexpr std::string_view kGradientAttr = "_partita_gradient";
// On a resource argument: the variable to use if the caller names none.
inline constexpr std::string_view kDefaultVariableAttr = "_partita_variable";
inline constexpr std::string_view kShapesAttr = "_output_shapes";

// The same function gives the same bytes, however it was encoded.
std::string CanonicalBytes(tensorflow::FunctionDef& function);
// In hexadecimal.
std::string Sha256(std::string_view bytes);

}  // namespace partita

#endif  // PARTITA_GRAPH_IMPORT_FUNCTION_PROTO_H_
