forebay_library(forebay_auth PUBLIC forebay_config
                             PRIVATE absl::strings nlohmann_json::nlohmann_json OpenSSL::Crypto)
