#ifndef PARTITA_SERVER_STATE_RESOURCES_TABLE_CODEC_H_
#define PARTITA_SERVER_STATE_RESOURCES_TABLE_CODEC_H_

#include "server/state/resources/resource_codec.h"

namespace partita {

// A table's record is its spec, followed by insertions and removals of keys.
const ResourceCodec& TableCodec();

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_RESOURCES_TABLE_CODEC_H_
