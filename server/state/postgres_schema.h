#ifndef PARTITA_SERVER_STATE_POSTGRES_SCHEMA_H_
#define PARTITA_SERVER_STATE_POSTGRES_SCHEMA_H_

#include "server/state/postgres.h"

namespace partita {

// Makes the tables in the first schema of the search path, unless they are there. A newer format
// is refused untouched.
absl::Status PrepareSchema(postgres::Connection& connection);

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_POSTGRES_SCHEMA_H_
