// Fills in what the native API reports of devices, and of a function's nodes, plans and calls.

#ifndef PARTITA_SERVER_API_NATIVE_NATIVE_INSPECTION_H_
#define PARTITA_SERVER_API_NATIVE_NATIVE_INSPECTION_H_

#include "partita/v1/partita.pb.h"
#include "server/runtime/callable.h"

namespace partita {

void ListGraphs(const Module& module, v1::DescribeFunctionResponse& response);
void ListPlans(const Program& program, v1::DescribeFunctionResponse& response);
void DescribeDevice(const Device& device, const HostAllocator& host, v1::Device& message);
void DescribeUsage(const Callable::Usage& usage, v1::DescribeFunctionResponse& response);

}  // namespace partita

#endif  // PARTITA_SERVER_API_NATIVE_NATIVE_INSPECTION_H_
