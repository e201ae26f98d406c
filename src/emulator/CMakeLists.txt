# From the relay's code it takes only the clock, threads, sample data, sockets and the HTTP server.
forebay_library(forebay_emulation
                PUBLIC forebay_base forebay_net nlohmann_json::nlohmann_json
                PRIVATE absl::int128 absl::strings absl::time Boost::headers forebay_proto
                        OpenSSL::SSL PkgConfig::zstd simdjson::simdjson ${PROTON})

add_executable(forebay-emulator main.cc)
target_link_libraries(forebay-emulator PRIVATE forebay_emulation CLI11::CLI11)
