#ifndef PARTITA_TESTS_UNIT_POSTGRES_DATABASE_H_
#define PARTITA_TESTS_UNIT_POSTGRES_DATABASE_H_

#include <cstdlib>
#include <string>

#include "absl/log/absl_check.h"
#include "server/state/storage/postgres/postgres_schema.h"

namespace partita::testing {

// Empties the database that tests/harness/postgres.py has made, and gives its URL.
inline std::string EmptyDatabase() {
  const char* url = std::getenv("PARTITA_TEST_POSTGRES");
  ABSL_CHECK(url != nullptr) << "run this through `python -m tests.harness.postgres`";
  postgres::Connection connection({.url = url});
  ABSL_CHECK_OK(connection.Query("DROP SCHEMA public CASCADE").status());
  ABSL_CHECK_OK(connection.Query("CREATE SCHEMA public").status());
  ABSL_CHECK_OK(PrepareSchema(connection));
  return url;
}

}  // namespace partita::testing

#endif  // PARTITA_TESTS_UNIT_POSTGRES_DATABASE_H_
