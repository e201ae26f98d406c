forebay_library(forebay_storage PRIVATE forebay_schemas PkgConfig::rocksdb PkgConfig::zstd ZLIB::ZLIB)
