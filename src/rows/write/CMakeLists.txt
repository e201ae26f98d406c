forebay_library(forebay_write PUBLIC forebay_delivery forebay_rows
                PRIVATE forebay_schemas protobuf::libprotobuf PkgConfig::zstd)
