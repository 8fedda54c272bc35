// Parses Protobuf's text format, and tolerates the byte order marks and line ends that editors
// write.

#ifndef PARTITA_GRAPH_IMPORT_PROTO_TEXT_H_
#define PARTITA_GRAPH_IMPORT_PROTO_TEXT_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace partita {

enum class UnknownFields : uint8_t { kRefuse, kSkip };

// An error gives the line and the column.
absl::Status ParseProtoText(std::string_view text, UnknownFields unknown_fields,
                            google::protobuf::Message& message);

}  // namespace partita

#endif  // PARTITA_GRAPH_IMPORT_PROTO_TEXT_H_
