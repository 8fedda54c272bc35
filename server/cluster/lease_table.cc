#include "server/cluster/lease_table.h"

#include "server/cluster/membership.h"
#include "tensor/errors.h"

namespace partita {

using postgres::Rows;
using postgres::Text;

absl::StatusOr<Rows> LeaseTable::Query(const char* sql, postgres::Parameters parameters) {
  ASSIGN_OR_RETURN(const auto lock, settings_.AwaitConnection(mutex_));
  absl::StatusOr<Rows> rows = connection_.Query(sql, parameters);
  RETURN_IF_ERROR(FromPostgres(rows.status()));
  return rows;
}

absl::StatusOr<int64_t> LeaseTable::Acquire(postgres::Connection& connection,
                                            std::string_view group) const {
  constexpr const char* kAcquire = R"(
    INSERT INTO partita_leases AS lease (name, holder) VALUES ($1, $2)
    ON CONFLICT (name) DO UPDATE SET holder = $2, token = DEFAULT
    WHERE lease.holder IS NULL OR lease.holder = $2
    RETURNING token)";
  ASSIGN_OR_RETURN(const Rows rows, connection.Query(kAcquire, {group, settings_.id}));
  return rows.size() > 0 ? rows.Integer(0, 0) : 0;
}

absl::StatusOr<int64_t> LeaseTable::HolderOf(std::string_view group) {
  ASSIGN_OR_RETURN(const Rows rows,
                   Query("SELECT holder FROM partita_leases WHERE name = $1", {group}));
  return rows.size() > 0 ? rows.Integer(0, 0) : 0;
}

absl::StatusOr<std::vector<std::string>> LeaseTable::Orphans() {
  ASSIGN_OR_RETURN(const Rows rows, Query("SELECT name FROM partita_leases WHERE holder IS NULL"));
  std::vector<std::string> groups;
  groups.reserve(rows.size());
  for (int row = 0; row < rows.size(); ++row) groups.emplace_back(rows.Bytes(row, 0));
  return groups;
}

absl::Status LeaseTable::HandOver(std::span<const int64_t> tokens) {
  if (tokens.empty()) return absl::OkStatus();
  constexpr const char* kFree =
      "UPDATE partita_leases SET holder = NULL WHERE token = ANY ($1::bigint[])";
  RETURN_IF_ERROR(Query(kFree, {Text{postgres::ArrayOf(tokens)}}).status());
  return Query(kNotifyReplicas).status();
}

absl::Status LeaseTable::GiveUp(std::span<const int64_t> tokens) {
  if (tokens.empty()) return absl::OkStatus();
  constexpr const char* kDelete = "DELETE FROM partita_leases WHERE token = ANY ($1::bigint[])";
  return Query(kDelete, {Text{postgres::ArrayOf(tokens)}}).status();
}

}  // namespace partita
