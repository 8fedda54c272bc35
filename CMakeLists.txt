cmake_minimum_required(VERSION 4.3)
project(partita VERSION 0.1.0 LANGUAGES C CXX)

option(PARTITA_BUILD_TESTS "Build the tests and benchmarks" ON)
option(PARTITA_UNITY "Compile the sources of each folder as one unit" ON)
option(PARTITA_WERROR "Treat compiler warnings as errors" OFF)
set(PARTITA_SANITIZE "" CACHE STRING "address (with UBSan), thread, fuzz (Clang only), or empty")
set(PARTITA_CUDA "" CACHE PATH "Where the CUDA toolkit and cuDNN are, or empty for no CUDA module")

include(cmake/Toolchain.cmake)
include(cmake/Precompiled.cmake)
include(cmake/Layer.cmake)

# Packages ask for this later. Unless it is set first, a second configure changes every flag.
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(dnnl CONFIG REQUIRED)
find_package(Eigen3 CONFIG REQUIRED)
find_package(GIF REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)
find_package(JPEG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PNG REQUIRED)
find_package(PostgreSQL REQUIRED)
find_package(re2 CONFIG REQUIRED)
find_package(Snappy CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(utf8_range CONFIG REQUIRED)
find_package(ZLIB REQUIRED)

partita_precompile(common_headers)
add_subdirectory(proto)

# The layers, lowest first. Each may include only those that it links.
partita_layer(tensor tensor
  PUBLIC absl::inlined_vector absl::status absl::status_macros absl::statusor absl::strings
         absl::function_ref absl::no_destructor absl::absl_check absl::absl_log
         absl::flat_hash_map absl::flat_hash_set absl::cleanup Threads::Threads)
partita_layer(formats formats
  PUBLIC partita_tensor
  PRIVATE partita_compat_proto partita_native_proto absl::cord absl::crc32c utf8_range::utf8_validity
          GIF::GIF ICU::uc JPEG::JPEG PNG::PNG Snappy::snappy)
partita_layer(framework kernels/framework PUBLIC partita_formats PRIVATE absl::random_random)
partita_layer(ops kernels/ops PUBLIC partita_framework PRIVATE absl::random_random)
partita_layer(resources kernels/resources PUBLIC partita_ops)
partita_layer(cpu kernels/cpu
  PUBLIC partita_resources
  PRIVATE DNNL::dnnl Eigen3::Eigen hwy::hwy ICU::uc re2::re2 ZLIB::ZLIB)
if(NOT PARTITA_SANITIZE)
  target_compile_options(partita_cpu PRIVATE -ftree-vectorize -fvect-cost-model=dynamic)
endif()

partita_layer(gpu kernels/gpu PUBLIC partita_resources PRIVATE partita_cpu)
partita_embed(partita_gpu kernels/gpu/device_library.cuh device_library.inc)
if(PARTITA_CUDA)
  include(cmake/Cuda.cmake)
endif()

partita_layer(graph graph PUBLIC partita_ops PRIVATE partita_compat_proto OpenSSL::Crypto)
partita_layer(device server/device
  PUBLIC partita_gpu
  PRIVATE partita_cpu absl::crc32c absl::random_random ${CMAKE_DL_LIBS})
partita_layer(state server/state PUBLIC partita_device PRIVATE PostgreSQL::PostgreSQL SQLite3::SQLite3)
partita_layer(cluster server/cluster PUBLIC partita_state)
partita_layer(compiler server/compiler PUBLIC partita_graph partita_device partita_state)
partita_layer(executor server/executor PUBLIC partita_compiler)
partita_layer(runtime server/runtime PUBLIC partita_executor partita_cluster PRIVATE absl::random_random)
partita_layer(session server/session PUBLIC partita_runtime PRIVATE absl::random_random)

partita_layer(models server/models PUBLIC partita_session partita_serving_proto)

# gRPC does not link with ThreadSanitizer, so that build stops below it.
if(NOT PARTITA_SANITIZE STREQUAL "thread")
  # server/rpc/grpc_internal uses APIs that gRPC may change in any release. The newest of them,
  # CreateChannelFromEndpoint and Endpoint::GetTelemetryInfo, came in 1.74. Raise the upper bound
  # only once the tests pass with the new release.
  find_package(gRPC 1.74...<1.84 CONFIG REQUIRED)
  find_package(CLI11 CONFIG REQUIRED)
  # Only headers are used, and those come without Boost's CMake files.
  find_path(BOOST_HEADERS boost/beast.hpp REQUIRED)
  find_package(prometheus-cpp CONFIG REQUIRED)
  find_package(RapidJSON CONFIG REQUIRED)

  partita_layer(log server/log PRIVATE absl::strings)
  partita_layer(net server/net PUBLIC partita_formats partita_log OpenSSL::SSL PRIVATE ZLIB::ZLIB)
  target_include_directories(partita_net SYSTEM PRIVATE ${BOOST_HEADERS})
  partita_layer(rpc server/rpc
    PUBLIC partita_net partita_models
    PRIVATE partita_peer_proto partita_reflection_proto gRPC::grpc++ OpenSSL::Crypto)

  # The JSON of the REST API is a library of its own, so that the fuzzer needs no kernels.
  partita_layer(json server/api/serving/json PUBLIC partita_graph partita_serving_proto PRIVATE RapidJSON)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    target_compile_definitions(partita_json PRIVATE RAPIDJSON_SSE2)
  endif()
  partita_layer(api server/api
    PUBLIC partita_rpc
    PRIVATE partita_json partita_eager_proto partita_native_proto prometheus-cpp::core re2::re2)

  # The linker would drop an ABSL_FLAG whose file nothing refers to. So each flag is defined in the
  # file that reads it.
  partita_layer(daemon server/daemon
    PUBLIC partita_api absl::flags
    PRIVATE absl::log_globals absl::log_initialize absl::log_sink_registry prometheus-cpp::core
            spdlog::spdlog)
  target_compile_definitions(partita_daemon PRIVATE PARTITA_VERSION="${PROJECT_VERSION}")
  # The subfolders of these two layers read the same heavy headers, so each layer is one unit.
  set_target_properties(partita_rpc partita_daemon PROPERTIES
    UNITY_BUILD_MODE BATCH UNITY_BUILD_BATCH_SIZE 0)
  partita_program(partitad server/daemon partita_daemon absl::flags_parse absl::flags_usage)
  add_custom_command(TARGET partitad POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink partitad
                     $<TARGET_FILE_DIR:partitad>/tensorflow_model_server)
  if(NOT PARTITA_SANITIZE)
    # Linking mimalloc replaces nothing by itself.
    find_package(mimalloc CONFIG REQUIRED)
    add_library(partita_new_delete OBJECT server/daemon/new_delete.cc)
    target_link_libraries(partita_new_delete PUBLIC mimalloc partita_tensor)
    set(PARTITA_MALLOC partita_new_delete)
    target_link_libraries(partitad PRIVATE ${PARTITA_MALLOC})
    target_link_libraries(partita_daemon PRIVATE mimalloc)
    target_compile_definitions(partita_daemon PRIVATE PARTITA_HAS_MIMALLOC)
  endif()

  partita_layer(connection client/native
    PUBLIC partita_tensor partita_native_proto
    PRIVATE partita_formats gRPC::grpc++)
  partita_layer(client client/cpp
    PUBLIC partita_ops
    PRIVATE partita_graph partita_connection absl::random_random)
  add_library(Partita::client ALIAS partita_client)

  partita_layer(cli_formats client/cli/formats PUBLIC partita_formats PRIVATE ICU::uc re2::re2)
  partita_layer(cli client/cli PUBLIC partita_cli_formats partita_graph partita_connection PRIVATE partita_compat_proto)
  partita_program(partita client/cli partita_cli CLI11::CLI11 absl::log_globals OpenSSL::Crypto)
  # CLI11 takes a minute to optimise, and nothing in that file needs speed.
  target_compile_options(partita PRIVATE -O0)

  include(cmake/Install.cmake)
  include(cmake/Bundle.cmake)
endif()

if(PARTITA_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
