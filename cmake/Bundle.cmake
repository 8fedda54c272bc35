# The component `bundle` is a folder that runs wherever it is put, with no conda environment.
# `cpack` makes it a tarball. `cuda-bundle` is what a GPU needs on top of it.

find_package(Python3 COMPONENTS Interpreter REQUIRED)

# The copy forgets where the environment was.
function(partita_bundle_binary component target folder)
  set(path "\${CMAKE_INSTALL_PREFIX}/${folder}/$<TARGET_FILE_NAME:${target}>")
  install(PROGRAMS $<TARGET_FILE:${target}> DESTINATION ${folder} COMPONENT ${component} EXCLUDE_FROM_ALL)
  install(CODE "file(RPATH_SET FILE \"${path}\" NEW_RPATH \"\$ORIGIN/../lib\")"
          COMPONENT ${component} EXCLUDE_FROM_ALL)
endfunction()

# The arguments are those of tools/bundle.py after the prefix.
function(partita_bundle_libraries component)
  set(command ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tools/bundle.py)
  install(CODE "set(command [[${command}]] \"\${CMAKE_INSTALL_PREFIX}\" [[${ARGN}]])
                execute_process(COMMAND \${command} COMMAND_ERROR_IS_FATAL ANY)"
          COMPONENT ${component} EXCLUDE_FROM_ALL)
endfunction()

set(in_bundle COMPONENT bundle EXCLUDE_FROM_ALL)
partita_bundle_binary(bundle partitad bin)
partita_bundle_binary(bundle partita bin)
partita_bundle_libraries(bundle $<TARGET_FILE:partitad> $<TARGET_FILE:partita> --strip ${CMAKE_STRIP})
install(PROGRAMS ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/tensorflow_model_server TYPE BIN ${in_bundle})
install(PROGRAMS tools/demo.py TYPE BIN RENAME partita-demo ${in_bundle})
install(FILES README.md LICENSE DESTINATION . ${in_bundle})
install(DIRECTORY docs examples DESTINATION . ${in_bundle})

if(TARGET partita_cuda)
  # cuDNN and NVRTC open these by name.
  cmake_path(GET cudnn_library PARENT_PATH cudnn_folder)
  cmake_path(GET nvrtc_library PARENT_PATH nvrtc_folder)
  file(GLOB opened ${cudnn_folder}/libcudnn_*.so.? ${nvrtc_folder}/libnvrtc-builtins.so.??.?)
  partita_bundle_binary(cuda-bundle partita_cuda lib)
  partita_bundle_libraries(cuda-bundle $<TARGET_FILE:partita_cuda> --opened ${opened})
endif()

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME partita-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};partita;bundle;/")
include(CPack)
