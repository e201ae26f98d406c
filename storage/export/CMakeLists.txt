forebay_library(forebay_export PUBLIC forebay_log PRIVATE forebay_schemas ZLIB::ZLIB)
