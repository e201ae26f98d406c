forebay_library(forebay_rocks PUBLIC forebay_log
                PRIVATE Boost::headers forebay_schemas PkgConfig::rocksdb ZLIB::ZLIB)
