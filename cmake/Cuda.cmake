# lib/libpartita_cuda.so, which the daemon loads on a machine with a GPU. Kernels are compiled at
# run time, so the build needs headers and libraries but no nvcc.

file(GLOB toolkit_folders ${PARTITA_CUDA}/targets/*)
list(APPEND toolkit_folders ${PARTITA_CUDA})

add_library(cuda_libraries INTERFACE)
foreach(header cuda_runtime_api.h cudnn.h)
  find_path(folder_of_${header} ${header} HINTS ${toolkit_folders} PATH_SUFFIXES include REQUIRED)
  target_include_directories(cuda_libraries SYSTEM INTERFACE ${folder_of_${header}})
endforeach()
foreach(library cudart nvrtc cublas cublasLt cudnn)
  find_library(${library}_library ${library} HINTS ${toolkit_folders} PATH_SUFFIXES lib lib64 REQUIRED)
  target_link_libraries(cuda_libraries INTERFACE ${${library}_library})
endforeach()

file(GLOB cuda_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/cuda/*.cc)
add_library(cuda_objects OBJECT ${cuda_sources})
set_target_properties(cuda_objects PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
target_include_directories(cuda_objects PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(cuda_objects PRIVATE ${PARTITA_WARNINGS})
target_link_libraries(cuda_objects
  PUBLIC absl::inlined_vector absl::status absl::status_macros absl::statusor absl::strings
         cuda_libraries)

add_library(partita_cuda MODULE)
target_link_libraries(partita_cuda PRIVATE cuda_objects)
set_target_properties(partita_cuda PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(NOT PARTITA_SANITIZE)
  # Otherwise a missing symbol shows only when the module is loaded.
  target_link_options(partita_cuda PRIVATE -Wl,--no-undefined)
endif()
