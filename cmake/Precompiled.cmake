# Reading the standard library and Abseil takes most of a small file's compile time, so they
# are compiled once. Files should still include what they use.

# Abseil includes <chrono>, whose part for printing brings in <format>. With libstdc++ that costs
# each file 0.7 s, precompiled or not. This is that part's include guard.
add_compile_definitions(_GLIBCXX_CHRONO_IO_H)

set(PARTITA_COMMON_HEADERS
  <algorithm> <array> <atomic> <bit> <chrono> <cmath> <complex> <condition_variable> <cstring>
  <deque> <filesystem> <functional> <limits> <map> <memory> <mutex> <numeric> <optional> <set>
  <span> <string> <thread> <variant> <vector>
  <absl/container/flat_hash_map.h> <absl/container/inlined_vector.h>
  <absl/functional/function_ref.h> <absl/log/absl_check.h> <absl/status/status_macros.h>
  <absl/status/statusor.h> <absl/strings/str_cat.h> <absl/strings/str_format.h>
  <absl/strings/str_join.h> <absl/strings/str_split.h>)

# partita_precompile(NAME HEADER...) makes a target that others name in REUSE_FROM. They must
# have its optimisation level.
function(partita_precompile name)
  file(CONFIGURE OUTPUT ${name}.cc CONTENT "")
  add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
  target_link_libraries(${name} PRIVATE absl::base Threads::Threads)
  target_precompile_headers(${name} PRIVATE ${PARTITA_COMMON_HEADERS} ${ARGN})
endfunction()
