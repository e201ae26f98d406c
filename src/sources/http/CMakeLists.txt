forebay_library(forebay_http PUBLIC forebay_intake forebay_net PRIVATE ZLIB::ZLIB)
