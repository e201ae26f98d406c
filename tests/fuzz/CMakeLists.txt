add_library(forebay_fuzz_targets STATIC targets.cc file_targets.cc order_target.cc)
forebay_headers(forebay_fuzz_targets ${CMAKE_CURRENT_SOURCE_DIR}/targets.h)
target_link_libraries(forebay_fuzz_targets
                      PUBLIC forebay_common
                      PRIVATE forebay_app forebay_eventhubs forebay_http forebay_modbus forebay_mqtt
                              forebay_opcua forebay_queue forebay_rows forebay_schemas
                              nlohmann_json::nlohmann_json protobuf::libprotobuf PkgConfig::zstd
                              forebay_files)

# An object in every build, so that it is compiled and linted; a program only with libFuzzer.
add_library(forebay_fuzz_main OBJECT main.cc)
target_link_libraries(forebay_fuzz_main PUBLIC forebay_fuzz_targets)
if(FOREBAY_SANITIZE MATCHES fuzzer)
  add_executable(fuzz $<TARGET_OBJECTS:forebay_fuzz_main>)
  target_link_libraries(fuzz PRIVATE forebay_fuzz_targets -fsanitize=fuzzer)
endif()
