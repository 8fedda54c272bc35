#ifndef PARTITA_SERVER_STATE_RESOURCES_REPLY_CODEC_H_
#define PARTITA_SERVER_STATE_RESOURCES_REPLY_CODEC_H_

#include "server/state/resources/resource_codec.h"

namespace partita {

// A reply's record is always written whole.
const ResourceCodec& ReplyCodec();

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_RESOURCES_REPLY_CODEC_H_
