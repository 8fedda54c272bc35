# partita_compile_by_folder(TARGET SOURCE...) compiles the sources of each folder as one unit (a
# unity build). Otherwise every file would instantiate and optimise the same templates again.
function(partita_compile_by_folder target)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${PARTITA_UNITY} UNITY_BUILD_MODE GROUP UNITY_BUILD_RELOCATABLE ON)
  foreach(source ${ARGN})
    # Highway includes a file again for each instruction set. Eigen must follow our settings for
    # it, and takes so long that an edit to a neighbour should not have to wait for it.
    file(STRINGS ${source} stands_alone REGEX "^#include \"(hwy/foreach|.*Eigen/|.*eigen_core)")
    if(NOT stands_alone)
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
      string(MAKE_C_IDENTIFIER ${folder} group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()

# partita_layer(NAME FOLDER PUBLIC ... PRIVATE ...) builds the sources below FOLDER,
# other than a program's own and those of an earlier layer, as the library partita_NAME.
function(partita_layer name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/(main|new_delete)\\.cc$")
  get_property(taken GLOBAL PROPERTY partita_layer_sources)
  list(REMOVE_ITEM sources ${taken})
  set_property(GLOBAL APPEND PROPERTY partita_layer_sources ${sources})
  add_library(partita_${name} STATIC ${sources})
  target_include_directories(partita_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_compile_options(partita_${name} PRIVATE ${PARTITA_WARNINGS})
  target_link_libraries(partita_${name} ${ARGN})
  target_precompile_headers(partita_${name} REUSE_FROM common_headers)
  partita_compile_by_folder(partita_${name} ${sources})
endfunction()

# partita_embed(TARGET FILE NAME) lets TARGET include NAME, which is FILE as a string literal.
function(partita_embed target file name)
  set(path ${PROJECT_SOURCE_DIR}/${file})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} text)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/embedded/${name}
       CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/embedded)
endfunction()

# partita_program(NAME FOLDER LIBRARY...) builds FOLDER/main.cc as bin/NAME.
function(partita_program name folder)
  add_executable(${name} ${PROJECT_SOURCE_DIR}/${folder}/main.cc)
  target_compile_options(${name} PRIVATE ${PARTITA_WARNINGS})
  target_compile_definitions(${name} PRIVATE PARTITA_VERSION="${PROJECT_VERSION}")
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()
