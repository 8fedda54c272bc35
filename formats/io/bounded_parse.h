// Parses Protobuf messages from untrusted bytes without running the process out of memory.

#ifndef PARTITA_FORMATS_IO_BOUNDED_PARSE_H_
#define PARTITA_FORMATS_IO_BOUNDED_PARSE_H_

#include <memory>
#include <string_view>

#include "absl/status/status.h"

namespace google::protobuf {
class MessageLite;
namespace io {
class ZeroCopyInputStream;
}  // namespace io
}  // namespace google::protobuf

namespace partita {

// Returns a stream over the bytes that ends early when memory runs out. What has been parsed by
// then may look complete, so call HeapGuard::Check afterwards.
std::unique_ptr<google::protobuf::io::ZeroCopyInputStream> BoundedStream(std::string_view bytes);

// Like ParseFromString, but gives up when memory runs out, since a caller's bytes may take a
// hundred times their size once parsed. Malformed bytes give INVALID_ARGUMENT with `error_message`.
absl::Status ParseBounded(std::string_view bytes, google::protobuf::MessageLite& message,
                          std::string_view error_message);

}  // namespace partita

#endif  // PARTITA_FORMATS_IO_BOUNDED_PARSE_H_
