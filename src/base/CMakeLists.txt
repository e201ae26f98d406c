forebay_library(forebay_base PRIVATE absl::strings absl::time OpenSSL::Crypto simdjson::simdjson
                                     spdlog::spdlog PkgConfig::zstd ZLIB::ZLIB)
