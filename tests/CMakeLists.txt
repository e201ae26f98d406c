find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(fuzz)

add_subdirectory(simulation)
add_subdirectory(support)

# forebay_tests(NAME FOLDERS folders... LIBRARIES libs...): one program from those folders' tests.
function(forebay_tests name)
  cmake_parse_arguments(arg "" "" "FOLDERS;LIBRARIES" ${ARGN})
  add_executable(${name})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ${FOREBAY_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(folder ${arg_FOLDERS})
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
    target_sources(${name} PRIVATE ${sources})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  list(TRANSFORM arg_FOLDERS APPEND /*.h OUTPUT_VARIABLE headers)
  file(GLOB headers CONFIGURE_DEPENDS ${headers})
  forebay_headers(${name} ${headers})
  target_link_libraries(${name} PRIVATE forebay_test_support GTest::gmock_main ${arg_LIBRARIES})
  # Most tests take longer to compile with optimisation than to run without it.
  target_compile_options(${name} PRIVATE -O0)
  set(seconds 300)
  if(FOREBAY_SANITIZE)
    set(seconds 1200)
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES TIMEOUT ${seconds})
endfunction()

forebay_tests(unit_tests
              FOLDERS admin amqp auth base config control heartbeat modbus mqtt net opcua relay remote
                      rows sources storage files
              LIBRARIES forebay_amqp forebay_auth forebay_eventhubs forebay_export forebay_fuzz_targets
                        forebay_http forebay_modbus forebay_mqtt forebay_opcua forebay_queue forebay_rows
                        forebay_salvage forebay_emulation forebay_heartbeat forebay_simulation
                        forebay_files PkgConfig::rocksdb ZLIB::ZLIB ${PROTON})
target_sources(unit_tests PRIVATE fuzz/corpus_test.cc)

# A program of its own: beside unoptimised tests, the linker would give it their slow copies of
# every inline function.
add_executable(simulation_tests seeds/seeds_test.cc)
target_link_libraries(simulation_tests PRIVATE forebay_simulation GTest::gmock_main)
gtest_discover_tests(simulation_tests DISCOVERY_MODE PRE_TEST)

forebay_tests(program_tests
              FOLDERS conformance emulator end_to_end
              LIBRARIES forebay_amqp forebay_auth forebay_eventhubs forebay_mqtt forebay_remote
                        forebay_rows forebay_zerobus)
add_dependencies(program_tests forebay forebay-emulator manual)
