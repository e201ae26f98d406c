forebay_library(forebay_salvage PUBLIC forebay_rocks 
                PRIVATE PkgConfig::rocksdb protobuf::libprotobuf ZLIB::ZLIB)
