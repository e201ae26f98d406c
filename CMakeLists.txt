cmake_minimum_required(VERSION 3.25)
project(forebay VERSION 0.3.0 LANGUAGES C CXX)

option(FOREBAY_TESTS "Build the tests and benchmarks" ON)
# The files of a folder use the same templates, so compiling them together takes a third of the
# time. In return, a name in an anonymous namespace must be unique within its folder.
option(FOREBAY_UNITY "Compile each folder as one translation unit" ON)
# Off by default, so that a newer compiler's warnings do not fail a user's build.
option(FOREBAY_WERROR "Treat warnings as errors, as CI and lint do" OFF)
set(FOREBAY_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# NDEBUG always: Debian's Abseil and gRPC are built with it, and their layouts depend on it.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

add_compile_options(-Wall -Wextra $<$<BOOL:${FOREBAY_WERROR}>:-Werror> -Wno-missing-field-initializers)
# A message about a broken invariant names its file from the root of the project.
add_compile_options(-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
add_link_options(-Wl,--as-needed)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 sees overlapping copies in plain std::string concatenation (GCC bug 105329).
  add_compile_options(-Wno-restrict)
  # It takes the files of a unity build for headers.
  add_compile_options(-Wno-subobject-linkage)
endif()
if(FOREBAY_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1 -DNDEBUG -fno-omit-frame-pointer")
  # Instrumented code draws false warnings; the release build is the one that is held to them.
  add_compile_options(-fsanitize=${FOREBAY_SANITIZE} -fno-sanitize-recover=all -w)
  add_link_options(-fsanitize=${FOREBAY_SANITIZE})
endif()

if(FOREBAY_SANITIZE)
  add_library(sanitizer_defaults OBJECT cmake/sanitizer_defaults.cc)
  link_libraries($<TARGET_OBJECTS:sanitizer_defaults>)
endif()

include(cmake/dependencies.cmake)
include(cmake/helpers.cmake)

add_subdirectory(schemas)
add_subdirectory(proto)
add_subdirectory(storage)
add_subdirectory(src)
add_subdirectory(deploy)
if(FOREBAY_TESTS)
  enable_testing()
  add_subdirectory(bench)
  add_subdirectory(tests)
endif()
