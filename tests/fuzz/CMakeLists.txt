add_library(fuzz_targets OBJECT targets.cc)
target_compile_options(fuzz_targets PRIVATE ${PARTITA_WARNINGS})
target_precompile_headers(fuzz_targets REUSE_FROM common_headers)
target_link_libraries(fuzz_targets
  PUBLIC partita_cli_formats partita_graph partita_json partita_native_proto partita_serving_proto)
target_link_options(fuzz_targets INTERFACE -Wl,--wrap=_ZN7partita7MaskCrcEj)

# Other builds only compile this, so that it is linted.
add_library(fuzz_entry OBJECT entry.cc)
target_link_libraries(fuzz_entry PUBLIC partita_tensor absl::log_globals)
if(PARTITA_SANITIZE STREQUAL "fuzz")
  add_executable(fuzz)
  target_link_libraries(fuzz PRIVATE fuzz_entry fuzz_targets)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()
