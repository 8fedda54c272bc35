# Compiler and linker settings for every target.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# So that a copy of bin/ runs with its libraries in a lib/ beside it.
set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib")
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
# Otherwise CMake pads the path with empty entries, which mean the working directory.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# The packaged Abseil was built with NDEBUG and links only to code that was too.
add_compile_definitions(NDEBUG ABSL_DEFINE_UNQUALIFIED_STATUS_MACROS)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

# Integer ops wrap on overflow, as TensorFlow's do. There is no -march and no
# -ffast-math: the instruction set is chosen at run time, and NaNs must survive.
add_compile_options(-fwrapv -fno-math-errno -ffunction-sections -fdata-sections)
add_link_options(-Wl,--gc-sections -Wl,--as-needed)

set(PARTITA_WARNINGS -Wall -Wextra -Wno-sign-compare -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC reports these inside std::optional, std::variant and inlined vectors.
  list(APPEND PARTITA_WARNINGS -Wno-maybe-uninitialized -Wno-psabi)
  # In a unity build it takes each source for a header, where an unnamed namespace is suspect.
  list(APPEND PARTITA_WARNINGS -Wno-subobject-linkage)
  # And this for Abseil's RETURN_IF_ERROR after an `if` with no braces.
  list(APPEND PARTITA_WARNINGS -Wno-dangling-else)
endif()
if(PARTITA_WERROR)
  list(APPEND PARTITA_WARNINGS -Werror)
endif()

if(PARTITA_SANITIZE STREQUAL "address")
  # GCC's null checks stop Abseil's hash maps from compiling. ASan reports a null
  # pointer's use anyway. The vptr check needs type information that libraries lack.
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all
                 -fno-sanitize=vptr,null,nonnull-attribute,returns-nonnull-attribute)
  # Without this, our hash maps and the packaged Abseil disagree on their layout.
  add_compile_definitions(NDEBUG_SANITIZER)
elseif(PARTITA_SANITIZE STREQUAL "thread")
  set(sanitizers -fsanitize=thread)
elseif(PARTITA_SANITIZE STREQUAL "fuzz")
  set(sanitizers -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
                 -fno-sanitize=vptr,nonnull-attribute)
  add_compile_definitions(NDEBUG_SANITIZER)
  # Later versions mangle some templates unlike GCC, which built the libraries.
  add_compile_options(-fclang-abi-compat=17)
elseif(PARTITA_SANITIZE)
  message(FATAL_ERROR "PARTITA_SANITIZE is '${PARTITA_SANITIZE}'; use address, thread or fuzz")
endif()
if(PARTITA_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-Og -g1 -fno-omit-frame-pointer")
  add_compile_options(${sanitizers})
  add_link_options(${sanitizers})
endif()

find_program(CCACHE ccache)
if(CCACHE)
  # Without these, ccache passes over files that use a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE} sloppiness=pch_defines,time_macros)
  add_compile_options(-fpch-preprocess)
endif()
find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
endif()
