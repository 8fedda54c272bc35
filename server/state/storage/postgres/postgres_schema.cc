#include "server/state/storage/postgres/postgres_schema.h"

#include "server/state/storage/storage.h"
#include "tensor/errors.h"

namespace partita {
namespace {

constexpr const char* kSchema = R"(DO $schema$ BEGIN
  CREATE TABLE partita_store (format bigint NOT NULL, catalog bigint NOT NULL);
  CREATE TABLE partita_parts (
    kind bigint, container bytea, name bytea, number bigint,
    checksum bigint NOT NULL,
    bytes bytea NOT NULL,
    PRIMARY KEY (kind, container, name, number));
  -- Tensors hardly compress.
  ALTER TABLE partita_parts ALTER bytes SET STORAGE EXTERNAL;
  CREATE TABLE partita_catalog (
    container bytea PRIMARY KEY,
    version bigint NOT NULL,
    max_staleness_ms bigint NOT NULL DEFAULT 0);
  CREATE INDEX ON partita_catalog (version);
  CREATE TABLE partita_replicas (
    id bigint PRIMARY KEY,
    name text NOT NULL,
    peer_address text NOT NULL,
    peer_key bytea NOT NULL,
    is_leaving boolean NOT NULL DEFAULT false,
    catalog bigint NOT NULL DEFAULT 0,
    expires timestamptz NOT NULL);
  CREATE TABLE partita_leases (
    name bytea PRIMARY KEY,
    holder bigint REFERENCES partita_replicas ON DELETE SET NULL,
    token bigint GENERATED ALWAYS AS IDENTITY UNIQUE);
  CREATE INDEX ON partita_leases (holder);
  -- The locks keep the leases from passing on until the transaction ends.
  CREATE FUNCTION partita_fence(tokens bigint[]) RETURNS void LANGUAGE plpgsql AS $body$ BEGIN
    IF cardinality(tokens) <> (SELECT count(*) FROM (
        SELECT FROM partita_leases WHERE token = ANY (tokens) AND holder IS NOT NULL FOR SHARE) AS held)
    THEN
      RAISE 'this replica has lost its lease' USING ERRCODE = 'PT001';
    END IF;
  END $body$;
END $schema$)";

// Replicas that start together make the tables once. The number is "PRTA".
constexpr const char* kLock = "SELECT pg_advisory_xact_lock(1347572801)";
constexpr const char* kExists =
    "SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'partita_store'";

}  // namespace

absl::Status PrepareSchema(postgres::Connection& connection) {
  return connection.Transact([&]() -> absl::Status {
    RETURN_IF_ERROR(connection.Queue(kLock));
    ASSIGN_OR_RETURN(const postgres::Rows tables, connection.Query(kExists));
    if (tables.size() == 0) {
      RETURN_IF_ERROR(connection.Queue(kSchema));
      return connection.Queue("INSERT INTO partita_store VALUES ($1, 0)", {kFirstFormat});
    }
    ASSIGN_OR_RETURN(const postgres::Rows rows,
                     connection.Query("SELECT format FROM partita_store"));
    if (rows.size() != 1) return FailedPrecondition("its table partita_store must have one row");
    return CheckFormat(rows.Integer(0, 0));
  });
}

}  // namespace partita
