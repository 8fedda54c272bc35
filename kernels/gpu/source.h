// Helpers for generating the CUDA C++ source of kernels.

#ifndef PARTITA_KERNELS_GPU_SOURCE_H_
#define PARTITA_KERNELS_GPU_SOURCE_H_

#include <string>
#include <string_view>

#include "kernels/gpu/launcher.h"

namespace partita::gpu {

// This must agree with device_library.cuh.
inline constexpr int kMaxThreads = 256;
// A kernel's argument has at most 4 KiB.
inline constexpr int kMaxWords = 500;

inline constexpr DTypeSet kFloats = {DType::kFloat32, DType::kFloat64};
inline constexpr DTypeSet kNumbers = kFloats | kIndexTypes;
// Kernels compute with these, and only move the other plain dtypes.
inline constexpr DTypeSet kComputed = kNumbers | DTypeSet{DType::kBool, DType::kUInt8};

// The text of device_library.cuh.
std::string_view DeviceLibrary();

// The C++ type of a computed dtype, or else one of the same width.
std::string_view TypeName(DType dtype);
// An expression with exactly this value.
std::string Literal(float value);

// Makes a kernel whose body is `statements`. They can read its argument, an array of that many
// 64-bit words, as `words`.
Thunk KernelThunk(int words, std::string_view statements, int threads = kMaxThreads);

}  // namespace partita::gpu

#endif  // PARTITA_KERNELS_GPU_SOURCE_H_
