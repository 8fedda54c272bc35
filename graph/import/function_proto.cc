#include "graph/import/function_proto.h"

#include <openssl/sha.h>

#include <array>

#include "absl/strings/escaping.h"
#include "compat/graph.pb.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"

namespace partita {

std::string CanonicalBytes(tensorflow::FunctionDef& function) {
  function.DiscardUnknownFields();
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream stream(&bytes);
    google::protobuf::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    // It was parsed from one message, so it fits in one.
    (void)function.SerializeToCodedStream(&coded);
  }
  return bytes;
}

std::string Sha256(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return absl::BytesToHexString({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

}  // namespace partita
