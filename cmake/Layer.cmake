# partita_layer(NAME FOLDER PUBLIC ... PRIVATE ...) builds the sources in FOLDER,
# other than main.cc, as the library partita_NAME.
function(partita_layer name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(partita_${name} STATIC ${sources})
  target_include_directories(partita_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_compile_options(partita_${name} PRIVATE ${PARTITA_WARNINGS})
  target_link_libraries(partita_${name} ${ARGN})
endfunction()
