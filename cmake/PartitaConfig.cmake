# find_package(Partita) gives the target Partita::client.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(absl CONFIG)
find_dependency(utf8_range CONFIG)
find_dependency(Protobuf CONFIG)
find_dependency(gRPC CONFIG)
find_dependency(OpenSSL)
find_dependency(GIF)
find_dependency(ICU COMPONENTS uc)
find_dependency(JPEG)
find_dependency(PNG)
find_dependency(Snappy CONFIG)

include(${CMAKE_CURRENT_LIST_DIR}/PartitaTargets.cmake)
