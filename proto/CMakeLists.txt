find_package(Protobuf CONFIG REQUIRED)

# Messages only: server/rpc serves them through gRPC's byte-buffer interface, so
# there is no generated service code to compile.
function(partita_protos name folder)
  file(GLOB protos CONFIGURE_DEPENDS ${folder}/*.proto)
  add_library(partita_${name} STATIC)
  protobuf_generate(PROTOS ${protos} IMPORT_DIRS ${CMAKE_CURRENT_SOURCE_DIR}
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
partita_protos(compat_proto compat)
partita_protos(native_proto partita/v1)
