cmake_minimum_required(VERSION 3.25)
project(partita VERSION 0.1.0 LANGUAGES C CXX)

option(PARTITA_BUILD_TESTS "Build the tests and benchmarks" ON)
option(PARTITA_WERROR "Treat compiler warnings as errors" OFF)
set(PARTITA_SANITIZE "" CACHE STRING "address (with UBSan), thread, or empty")

include(cmake/Toolchain.cmake)
include(cmake/Layer.cmake)

find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(dnnl CONFIG REQUIRED)
find_package(Eigen3 CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)

# The layers, lowest first. Each may include only those that it links.
partita_layer(tensor kernels/tensor
  PUBLIC absl::inlined_vector absl::status absl::status_macros absl::statusor absl::strings
         absl::function_ref absl::no_destructor absl::absl_check absl::absl_log
         absl::flat_hash_map absl::flat_hash_set absl::cleanup Threads::Threads)
partita_layer(ops kernels/ops PUBLIC partita_tensor PRIVATE absl::random_random)
partita_layer(cpu kernels/cpu PUBLIC partita_ops PRIVATE DNNL::dnnl Eigen3::Eigen hwy::hwy)
if(NOT PARTITA_SANITIZE)
  target_compile_options(partita_cpu PRIVATE -ftree-vectorize -fvect-cost-model=dynamic)
endif()

if(PARTITA_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
