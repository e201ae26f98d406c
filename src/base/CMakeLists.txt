forebay_library(forebay_base PRIVATE absl::strings absl::time OpenSSL::Crypto simdjson::simdjson
                                     spdlog::spdlog)
target_include_directories(forebay_base PUBLIC ${PROJECT_SOURCE_DIR}/src)
