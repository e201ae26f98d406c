forebay_library(forebay_http PUBLIC forebay_sources PRIVATE forebay_schemas ZLIB::ZLIB)
