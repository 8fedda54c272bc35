find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

partita_layer(test_support tests/support PUBLIC partita_cpu partita_graph GTest::gtest)

partita_precompile(test_headers <gtest/gtest.h>)
target_compile_options(test_headers PRIVATE -O0)
target_link_libraries(test_headers PRIVATE GTest::gtest)

# One program for each folder of unit/.
function(partita_unit_test name)
  file(GLOB sources CONFIGURE_DEPENDS unit/${name}/*.cc)
  add_executable(${name}_test ${sources})
  target_compile_options(${name}_test PRIVATE ${PARTITA_WARNINGS} -O0)
  target_precompile_headers(${name}_test REUSE_FROM test_headers)
  target_link_libraries(${name}_test PRIVATE ${ARGN} partita_test_support GTest::gtest_main)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)
endfunction()

partita_unit_test(formats)
partita_unit_test(kernels)
partita_unit_test(graph)
partita_unit_test(server partita_session)

# A program that the conformance tests or the benchmarks run.
function(partita_test_program name source)
  add_executable(${name} ${source})
  target_compile_options(${name} PRIVATE ${PARTITA_WARNINGS})
  target_precompile_headers(${name} REUSE_FROM common_headers)
  target_link_libraries(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

if(TARGET partita_client)
  partita_unit_test(client partita_client partita_connection)
  target_compile_definitions(client_test PRIVATE PARTITAD_PATH="$<TARGET_FILE:partitad>")
  add_dependencies(client_test partitad)

  partita_test_program(load bench/load.cc partita_native_proto gRPC::grpc++)
  partita_test_program(echo bench/echo.cc gRPC::grpc++ ${PARTITA_MALLOC})
  partita_test_program(write_traces conformance/write_traces.cc partita_client)
  partita_test_program(classifier ${PROJECT_SOURCE_DIR}/examples/classifier/main.cc Partita::client)
endif()
