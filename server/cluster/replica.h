#ifndef PARTITA_SERVER_CLUSTER_REPLICA_H_
#define PARTITA_SERVER_CLUSTER_REPLICA_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace partita {

struct Replica {
  friend bool operator==(const Replica&, const Replica&) = default;

  int64_t id = 0;
  // Its address for clients.
  std::string name;
  // The address at which it accepts forwarded calls, and the key that those must present.
  std::string peer_address;
  std::string peer_key;
  bool is_leaving = false;
};

// The replicas whose leases have not run out, as of one heartbeat.
struct Replicas {
  // Null if it is not among them.
  const Replica* Find(int64_t id) const;
  // Returns the replica on which a group belongs, by rendezvous hashing: all replicas agree, and
  // one that joins or leaves moves only its own share. Null if all are leaving.
  const Replica* PlaceOf(std::string_view group) const;

  std::vector<Replica> all;
};

}  // namespace partita

#endif  // PARTITA_SERVER_CLUSTER_REPLICA_H_
