forebay_library(forebay_net PUBLIC forebay_base
                PRIVATE Boost::headers CURL::libcurl OpenSSL::SSL OpenSSL::Crypto)
