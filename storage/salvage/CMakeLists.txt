forebay_library(forebay_salvage PUBLIC forebay_rocks PRIVATE PkgConfig::rocksdb ZLIB::ZLIB)
