#ifndef PARTITA_SERVER_STATE_RESOURCES_VARIABLE_CODEC_H_
#define PARTITA_SERVER_STATE_RESOURCES_VARIABLE_CODEC_H_

#include "server/state/resources/resource_codec.h"

namespace partita {

// A variable's record is its whole value, followed by patches of rows.
const ResourceCodec& VariableCodec();

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_RESOURCES_VARIABLE_CODEC_H_
