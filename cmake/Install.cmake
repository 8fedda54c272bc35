# `cmake --install` gives the two programs, and the C++ library as the package Partita.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS partitad partita)
install(PROGRAMS ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/tensorflow_model_server TYPE BIN)
if(TARGET partita_cuda)
  install(TARGETS partita_cuda LIBRARY DESTINATION lib)
endif()

set_target_properties(partita_client PROPERTIES EXPORT_NAME client)
target_compile_features(partita_client INTERFACE cxx_std_20)
install(TARGETS partita_client partita_connection partita_graph partita_ops partita_framework
                partita_formats partita_tensor partita_compat_proto partita_native_proto
        EXPORT PartitaTargets
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/partita)

# The headers name each other from the project's root, so they keep their folders.
file(GLOB public_headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     client/cpp/*.h client/native/credentials.h
     tensor/*.h kernels/framework/attrs.h kernels/framework/attr_value.h)
foreach(header ${public_headers})
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/partita/${folder})
endforeach()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Partita)
install(EXPORT PartitaTargets NAMESPACE Partita:: DESTINATION ${package_folder})
write_basic_package_version_file(PartitaConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/PartitaConfig.cmake ${PROJECT_BINARY_DIR}/PartitaConfigVersion.cmake
        DESTINATION ${package_folder})
