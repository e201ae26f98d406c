forebay_library(forebay_rows PUBLIC forebay_delivery
                PRIVATE absl::strings protobuf::libprotobuf simdjson::simdjson
                        forebay_schemas PkgConfig::zstd)
