add_library(forebay_common INTERFACE)
target_include_directories(forebay_common INTERFACE ${PROJECT_SOURCE_DIR})
target_include_directories(forebay_common SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(forebay_common INTERFACE absl::status absl::statusor fmt::fmt Threads::Threads)

# forebay_library(NAME [PUBLIC libs...] [PRIVATE libs...]): this folder's sources as one target.
function(forebay_library name)
  cmake_parse_arguments(arg "" "" "PUBLIC;PRIVATE" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC forebay_common ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# forebay_embed(FILE): `#include "FILE.inc"` then yields FILE as a string literal.
function(forebay_embed path)
  file(READ ${PROJECT_SOURCE_DIR}/${path} text)
  file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/generated/${path}.inc
       CONTENT "R\"embedded(${text})embedded\"\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${path})
endfunction()
