forebay_library(forebay_log PUBLIC forebay_base
                PRIVATE forebay_schemas PkgConfig::zstd ZLIB::ZLIB)
