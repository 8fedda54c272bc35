// The adapter for TensorFlow Serving's REST API.

#ifndef PARTITA_SERVER_API_SERVING_REST_API_H_
#define PARTITA_SERVER_API_SERVING_REST_API_H_

#include "absl/status/status.h"
#include "server/api/serving/serving_api.h"
#include "server/net/http.h"
#include "server/rpc/method.h"

namespace partita {

// Makes the handler for the paths under /v1/. `api` must outlive the server.
HttpHandler MakeRestApi(const ServingApi& api);

// Returns {"error": message}, with the HTTP code that TensorFlow Serving gives the status.
HttpResponse RestFailure(const absl::Status& status);

}  // namespace partita

#endif  // PARTITA_SERVER_API_SERVING_REST_API_H_
