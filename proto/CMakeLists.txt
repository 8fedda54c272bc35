find_package(Protobuf CONFIG REQUIRED)

# Messages only: server/rpc serves them through gRPC's byte-buffer interface, so
# there is no generated service code to compile.
function(partita_protos name root)
  set(protos ${ARGN})
  add_library(partita_${name} STATIC)
  protobuf_generate(PROTOS ${protos} IMPORT_DIRS ${root}
                    DEPENDENCIES ${protos} OUT_VAR generated)
  target_sources(partita_${name} PRIVATE ${generated})
  target_include_directories(partita_${name} SYSTEM PUBLIC
                             $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
  target_link_libraries(partita_${name} PUBLIC protobuf::libprotobuf)
  target_precompile_headers(partita_${name} REUSE_FROM common_headers)
  add_custom_target(${name}_headers DEPENDS ${generated})
  add_dependencies(partita_${name} ${name}_headers)
  add_dependencies(generated_headers ${name}_headers)
endfunction()

add_custom_target(generated_headers)

file(GLOB compat_protos CONFIGURE_DEPENDS compat/*.proto)
partita_protos(compat_proto ${CMAKE_CURRENT_SOURCE_DIR} ${compat_protos})

file(GLOB serving_protos CONFIGURE_DEPENDS serving/*.proto)
partita_protos(serving_proto ${CMAKE_CURRENT_SOURCE_DIR} ${serving_protos})
target_link_libraries(partita_serving_proto PUBLIC partita_compat_proto)

file(GLOB eager_protos CONFIGURE_DEPENDS eager/*.proto)
partita_protos(eager_proto ${CMAKE_CURRENT_SOURCE_DIR} ${eager_protos})
target_link_libraries(partita_eager_proto PUBLIC partita_compat_proto)

partita_protos(peer_proto ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/peer/peer.proto)
partita_protos(reflection_proto ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/reflection/reflection.proto)

# Our own code holds raw tensors in cords, which share their bytes with gRPC's buffers. The
# published file does not say so, since that would change the C++ that others generate from it.
set(native partita/v1/partita.proto)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${native})
file(READ ${native} text)
string(REPLACE "bytes raw = 8;" "bytes raw = 8 [ctype = CORD];" text "${text}")
file(CONFIGURE OUTPUT ${native} CONTENT "${text}" @ONLY)
partita_protos(native_proto ${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_BINARY_DIR}/${native})
