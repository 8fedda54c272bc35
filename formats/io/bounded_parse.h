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

// It ends early when memory runs out. What has been parsed by then may look whole, so ask
// HeapGuard::Check afterwards.
std::unique_ptr<google::protobuf::io::ZeroCopyInputStream> BoundedStream(std::string_view bytes);

// ParseFromString for a caller's bytes, which may take a hundred times as much once parsed. It
// gives up when memory runs out. Bytes that are malformed are INVALID_ARGUMENT, with
// `error_message`.
absl::Status ParseBounded(std::string_view bytes, google::protobuf::MessageLite& message,
                          std::string_view error_message);

}  // namespace partita

#endif  // PARTITA_FORMATS_IO_BOUNDED_PARSE_H_
