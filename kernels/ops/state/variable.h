#ifndef PARTITA_KERNELS_OPS_STATE_VARIABLE_H_
#define PARTITA_KERNELS_OPS_STATE_VARIABLE_H_

#include <string_view>

namespace partita {

// As a `shared_name`, asks for a new resource each time that the node runs.
inline constexpr std::string_view kAnonymousName = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_STATE_VARIABLE_H_
