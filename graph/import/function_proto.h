// Conventions for FunctionDef that import and export share.

#ifndef PARTITA_GRAPH_IMPORT_FUNCTION_PROTO_H_
#define PARTITA_GRAPH_IMPORT_FUNCTION_PROTO_H_

#include <string>
#include <string_view>

namespace tensorflow {
class FunctionDef;
}  // namespace tensorflow

namespace partita {

// A FunctionDefLibrary lists gradient functions in a table of their own. Import moves each entry
// into this attribute of its function, so that the two are stored, compared and replaced together.
inline constexpr std::string_view kGradientAttr = "_partita_gradient";
// An attribute of a resource argument: the variable to use if the caller names none.
inline constexpr std::string_view kDefaultVariableAttr = "_partita_variable";
inline constexpr std::string_view kShapesAttr = "_output_shapes";

// Serialises deterministically, so that equal functions give equal bytes however they were encoded.
std::string CanonicalBytes(tensorflow::FunctionDef& function);
// Returns the digest in hexadecimal.
std::string Sha256(std::string_view bytes);

}  // namespace partita

#endif  // PARTITA_GRAPH_IMPORT_FUNCTION_PROTO_H_
