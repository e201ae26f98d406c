forebay_library(forebay_http PUBLIC forebay_relay forebay_net PRIVATE ZLIB::ZLIB)
