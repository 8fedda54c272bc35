#ifndef PARTITA_TENSOR_RECURSION_GUARD_H_
#define PARTITA_TENSOR_RECURSION_GUARD_H_

#include <string_view>

#include "absl/status/status.h"
#include "tensor/errors.h"

namespace partita {

// Counts one level of recursion for as long as it lives, so that a graph which recurses without end
// gets an error instead of overflowing the stack. Each thread has its own count for each `Tag`.
//
//   const RecursionGuard<Cursor> guard;
//   RETURN_IF_ERROR(guard.Check(400, "datasets read each other"));
template <typename Tag>
class RecursionGuard {
 public:
  RecursionGuard() { ++Depth(); }
  RecursionGuard(const RecursionGuard&) = delete;
  RecursionGuard& operator=(const RecursionGuard&) = delete;
  ~RecursionGuard() { --Depth(); }

  // Includes this level, so the outermost guard gives 1.
  int depth() const { return Depth(); }

  // Fails with RESOURCE_EXHAUSTED beyond `max_depth`. `what` starts the message.
  absl::Status Check(int max_depth, std::string_view what) const {
    if (depth() <= max_depth) return absl::OkStatus();
    return ResourceExhausted(what, " more than ", max_depth, " deep");
  }

 private:
  static int& Depth() {
    thread_local int count = 0;
    return count;
  }
};

}  // namespace partita

#endif  // PARTITA_TENSOR_RECURSION_GUARD_H_
