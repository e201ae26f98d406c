forebay_library(forebay_base PUBLIC protobuf::libprotobuf
                PRIVATE absl::strings absl::time Boost::headers CURL::libcurl OpenSSL::Crypto
                        simdjson::simdjson spdlog::spdlog PkgConfig::zstd ZLIB::ZLIB)
