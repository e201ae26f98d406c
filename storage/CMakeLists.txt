forebay_library(forebay_storage
                PRIVATE Boost::headers forebay_schemas PkgConfig::rocksdb PkgConfig::zstd ZLIB::ZLIB)
