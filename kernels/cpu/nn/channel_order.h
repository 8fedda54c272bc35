#ifndef PARTITA_KERNELS_CPU_NN_CHANNEL_ORDER_H_
#define PARTITA_KERNELS_CPU_NN_CHANNEL_ORDER_H_

#include <vector>

#include "kernels/framework/kernel.h"
#include "kernels/framework/window.h"

namespace partita {

// Which tensors of an op with one output hold images.
struct ImagePorts {
  std::vector<int> inputs;
  bool output = true;
};

// Makes a kernel that knows only channels-last images fit the window's format.
// It gets the elements reordered but the shapes as they were, so it must take
// its sizes from the window.
Kernel InChannelOrder(const OpContext& op, const Window& window, ImagePorts images, Kernel kernel);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_NN_CHANNEL_ORDER_H_
