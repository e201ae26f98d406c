forebay_library(forebay_remote PUBLIC forebay_admin forebay_config forebay_net
                PRIVATE nlohmann_json::nlohmann_json OpenSSL::Crypto)
