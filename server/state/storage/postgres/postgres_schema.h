#ifndef PARTITA_SERVER_STATE_STORAGE_POSTGRES_POSTGRES_SCHEMA_H_
#define PARTITA_SERVER_STATE_STORAGE_POSTGRES_POSTGRES_SCHEMA_H_

#include "server/state/storage/postgres/postgres.h"

namespace partita {

// Makes the tables in the first schema of the search path, unless they are there. A newer format
// is refused untouched.
absl::Status PrepareSchema(postgres::Connection& connection);

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_STORAGE_POSTGRES_POSTGRES_SCHEMA_H_
