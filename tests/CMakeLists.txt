find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

partita_layer(test_support tests/support PUBLIC partita_cpu partita_graph GTest::gtest)

# The simulated GPU, for programs to link and as a module for the daemon.
file(GLOB simulator_sources CONFIGURE_DEPENDS simulator/*.cc)
add_library(simulator OBJECT ${simulator_sources})
set_target_properties(simulator PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
target_include_directories(simulator PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(simulator PRIVATE ${PARTITA_WARNINGS})
target_compile_definitions(simulator PRIVATE PARTITA_HOST_COMPILER="${CMAKE_CXX_COMPILER}"
                           PARTITA_KERNEL_FOLDER="${CMAKE_CURRENT_BINARY_DIR}/kernels")
target_link_libraries(simulator
  PUBLIC absl::absl_check absl::status_macros absl::statusor Threads::Threads ${CMAKE_DL_LIBS})
# These loops run whole networks. They check their own bounds, and only one thread runs them.
set_source_files_properties(simulator/prepared_call.cc
  PROPERTIES COMPILE_OPTIONS "-O3;-fopenmp-simd;-fno-sanitize=all")
add_library(simulated_gpu MODULE)
target_link_libraries(simulated_gpu PRIVATE simulator)

partita_precompile(test_headers <gtest/gtest.h>)
target_compile_options(test_headers PRIVATE -O0)
target_link_libraries(test_headers PRIVATE GTest::gtest)

# One program for each folder of unit/.
add_custom_target(unit_tests)
function(partita_unit_program name)
  file(GLOB sources CONFIGURE_DEPENDS unit/${name}/*.cc)
  add_executable(${name}_test ${sources})
  target_compile_options(${name}_test PRIVATE ${PARTITA_WARNINGS} -O0)
  target_precompile_headers(${name}_test REUSE_FROM test_headers)
  target_link_libraries(${name}_test PRIVATE ${ARGN} partita_test_support GTest::gtest_main)
  add_dependencies(unit_tests ${name}_test)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

function(partita_unit_test name)
  partita_unit_program(${name} ${ARGN})
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)
endfunction()

partita_unit_test(formats)
partita_unit_test(kernels)
partita_unit_test(graph)
partita_unit_test(server partita_session)

# These share one PostgreSQL server, so they count as one test.
find_package(Python3 COMPONENTS Interpreter REQUIRED)
partita_unit_program(postgres partita_session)
add_test(NAME StorageAndReplicas
         COMMAND ${Python3_EXECUTABLE} -m tests.harness.postgres $<TARGET_FILE:postgres_test>
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(StorageAndReplicas PROPERTIES TIMEOUT 300)

add_library(gpu_cases STATIC gpu/cases.cc gpu/compare.cc gpu/heavy_work.cc gpu/rig.cc)
target_compile_options(gpu_cases PRIVATE ${PARTITA_WARNINGS} -O0)
target_precompile_headers(gpu_cases REUSE_FROM test_headers)
target_link_libraries(gpu_cases PUBLIC partita_session partita_test_support)
partita_unit_test(gpu gpu_cases simulator)

# A program that the conformance tests or the benchmarks run.
function(partita_test_program name source)
  add_executable(${name} ${source})
  target_compile_options(${name} PRIVATE ${PARTITA_WARNINGS})
  target_precompile_headers(${name} REUSE_FROM common_headers)
  target_link_libraries(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

partita_test_program(run_steps gpu/run_steps.cc gpu_cases simulator partita_compat_proto)

find_package(benchmark CONFIG REQUIRED)
partita_test_program(gemm_bench bench/gemm.cc partita_device partita_cpu benchmark::benchmark)
set_target_properties(gemm_bench PROPERTIES EXCLUDE_FROM_ALL ON)

if(TARGET cuda_objects)
  partita_test_program(compile_kernels cuda/compile_kernels.cc cuda_objects)
  partita_test_program(compare_gpu "cuda/compare_gpu.cc;cuda/bare_calls.cc" gpu_cases cuda_objects)
  add_test(NAME CompareGpu COMMAND compare_gpu)
  add_dependencies(unit_tests compare_gpu)
  set_tests_properties(CompareGpu PROPERTIES SKIP_RETURN_CODE 77)
endif()

if(TARGET partita_client)
  partita_unit_test(client partita_client partita_connection)
  target_compile_definitions(client_test PRIVATE PARTITAD_PATH="$<TARGET_FILE:partitad>")
  add_dependencies(client_test partitad)

  add_subdirectory(fuzz)
  partita_unit_test(fuzz fuzz_targets absl::log_globals)
  target_compile_definitions(fuzz_test PRIVATE PARTITA_CORPUS="${CMAKE_CURRENT_SOURCE_DIR}/fuzz/corpus")

  partita_test_program(load bench/load.cc partita_native_proto gRPC::grpc++)
  partita_test_program(echo bench/echo.cc gRPC::grpc++ ${PARTITA_MALLOC})
  partita_test_program(write_traces conformance/client/write_traces.cc partita_client)
  partita_test_program(classifier ${PROJECT_SOURCE_DIR}/examples/classifier/main.cc Partita::client)

  add_custom_target(conformance_programs)
  add_dependencies(conformance_programs partitad partita simulated_gpu run_steps write_traces classifier)
endif()
