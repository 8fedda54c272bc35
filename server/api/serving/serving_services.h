// The adapter for TensorFlow Serving's gRPC API.

#ifndef PARTITA_SERVER_API_SERVING_SERVING_SERVICES_H_
#define PARTITA_SERVER_API_SERVING_SERVING_SERVICES_H_

#include <vector>

#include "server/api/serving/serving_api.h"
#include "server/rpc/method.h"

namespace partita {

// Makes tensorflow.serving.PredictionService and ModelService. `api` must outlive the server. See
// RequesterOf for `is_public`.
std::vector<Service> MakeServingServices(const ServingApi& api, bool is_public);

}  // namespace partita

#endif  // PARTITA_SERVER_API_SERVING_SERVING_SERVICES_H_
