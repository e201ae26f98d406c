forebay_library(forebay_cli
                PUBLIC forebay_salvage forebay_sources
                PRIVATE forebay_app forebay_control forebay_export forebay_heartbeat
                        forebay_lakebase forebay_remote forebay_tags forebay_zerobus
                        nlohmann_json::nlohmann_json)
target_compile_definitions(forebay_cli PRIVATE FOREBAY_VERSION="${PROJECT_VERSION}")

add_executable(forebay main.cc)
target_link_libraries(forebay PRIVATE forebay_cli absl::synchronization CLI11::CLI11
                                      nlohmann_json::nlohmann_json PkgConfig::grpc)
target_compile_definitions(forebay PRIVATE FOREBAY_VERSION="${PROJECT_VERSION}")
