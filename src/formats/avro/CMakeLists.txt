pkg_check_modules(avro REQUIRED IMPORTED_TARGET avro-c)
pkg_check_modules(snappy REQUIRED IMPORTED_TARGET snappy)

forebay_library(forebay_format_avro
                PUBLIC forebay_formats
                PRIVATE PkgConfig::avro PkgConfig::snappy protobuf::libprotobuf ZLIB::ZLIB)
