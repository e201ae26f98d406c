add_library(forebay_common INTERFACE)
target_include_directories(forebay_common SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(forebay_common INTERFACE absl::status absl::statusor fmt::fmt Threads::Threads)

# forebay_headers(TARGET HEADERS...): lets TARGET, and whatever links to it, include these headers.
# Each target gets an include folder with links to its own headers only. So including a header of a
# target that is not a declared dependency fails to compile.
function(forebay_headers name)
  set(folder ${PROJECT_BINARY_DIR}/include/${name})
  file(REMOVE_RECURSE ${folder})
  foreach(header ${ARGN})
    file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${header})
    string(REGEX REPLACE "^src/" "" path ${path})
    get_filename_component(parent ${folder}/${path} DIRECTORY)
    file(MAKE_DIRECTORY ${parent})
    file(CREATE_LINK ${header} ${folder}/${path} SYMBOLIC)
  endforeach()
  target_include_directories(${name} PUBLIC ${folder})
endfunction()

# forebay_library(NAME [PUBLIC libs...] [PRIVATE libs...]): this folder's sources as one target.
function(forebay_library name)
  cmake_parse_arguments(arg "" "" "PUBLIC;PRIVATE" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  file(GLOB headers CONFIGURE_DEPENDS *.h)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(${name} STATIC ${sources})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ${FOREBAY_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  forebay_headers(${name} ${headers})
  target_link_libraries(${name} PUBLIC forebay_common ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# forebay_embed(FILE): `#include "FILE.inc"` then yields FILE as a string literal.
function(forebay_embed path)
  file(READ ${PROJECT_SOURCE_DIR}/${path} text)
  file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/generated/${path}.inc
       CONTENT "R\"embedded(${text})embedded\"\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${path})
endfunction()
