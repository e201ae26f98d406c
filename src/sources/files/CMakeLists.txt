forebay_library(forebay_files PUBLIC forebay_sources
                PRIVATE forebay_format_text forebay_propose forebay_tags PkgConfig::zstd ZLIB::ZLIB)
