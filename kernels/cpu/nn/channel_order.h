#ifndef PARTITA_KERNELS_CPU_NN_CHANNEL_ORDER_H_
#define PARTITA_KERNELS_CPU_NN_CHANNEL_ORDER_H_

#include <vector>

#include "kernels/framework/kernel.h"
#include "kernels/framework/window.h"

namespace partita {

// Says which inputs of an op hold images, and whether its one output does.
struct ImagePorts {
  std::vector<int> inputs;
  bool output = true;
};

// Adapts a channels-last kernel to the window's data format. For channels-first data, the images
// are transposed before and after it runs. The tensors keep their original shapes, so the kernel
// must take its sizes from the window.
Kernel InChannelOrder(const OpContext& op, const Window& window, ImagePorts images, Kernel kernel);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_NN_CHANNEL_ORDER_H_
