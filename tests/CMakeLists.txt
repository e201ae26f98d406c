find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(fuzz)

# Tests are quicker to compile than to run only without optimisation.
add_compile_options(-O0)

add_subdirectory(support)

# forebay_tests(NAME FOLDERS folders... LIBRARIES libs...): one program from those folders' tests.
function(forebay_tests name)
  cmake_parse_arguments(arg "" "" "FOLDERS;LIBRARIES" ${ARGN})
  list(TRANSFORM arg_FOLDERS APPEND /*.cc OUTPUT_VARIABLE sources)
  list(TRANSFORM arg_FOLDERS APPEND /*.h OUTPUT_VARIABLE headers)
  file(GLOB sources CONFIGURE_DEPENDS ${sources})
  file(GLOB headers CONFIGURE_DEPENDS ${headers})
  add_executable(${name} ${sources})
  forebay_headers(${name} ${headers})
  target_link_libraries(${name} PRIVATE forebay_test_support GTest::gmock_main ${arg_LIBRARIES})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES TIMEOUT 300)
endfunction()

forebay_tests(unit_tests
              FOLDERS amqp auth base config relay rows simulation storage
              LIBRARIES forebay_amqp forebay_auth forebay_export forebay_fuzz_targets forebay_intake
                        forebay_rows forebay_salvage PkgConfig::rocksdb
                        ${PROTON})
target_sources(unit_tests PRIVATE fuzz/corpus_test.cc)
set_source_files_properties(simulation/fleet.cc simulation/simulation.cc
                            PROPERTIES COMPILE_OPTIONS -O2)
forebay_tests(program_tests
              FOLDERS conformance emulator end_to_end
              LIBRARIES forebay_amqp forebay_auth forebay_zerobus)
add_dependencies(program_tests forebay forebay-emulator manual)
