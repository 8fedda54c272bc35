// Tells the names in a table's header from values.

#ifndef PARTITA_CLIENT_CLI_FORMATS_CSV_NAMES_H_
#define PARTITA_CLIENT_CLI_FORMATS_CSV_NAMES_H_

#include "client/cli/formats/text_elements.h"

namespace partita {

// Whether the field is text, rather than a number, a mistyped one or a mark for a missing one.
bool IsName(const TextElement& field);

// Whether a name could also be a value that cannot be read, such as "$5", "USD 5" or a dash.
bool MayBeValue(const TextElement& field);

// Whether it is a common unit, such as "kg", "m/s²" or "(EUR)".
bool IsUnit(const TextElement& field);

}  // namespace partita

#endif  // PARTITA_CLIENT_CLI_FORMATS_CSV_NAMES_H_
