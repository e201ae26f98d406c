forebay_library(forebay_mqtt
                PUBLIC forebay_format_sparkplug forebay_sources
                PRIVATE forebay_schemas nlohmann_json::nlohmann_json
                        Boost::headers OpenSSL::SSL OpenSSL::Crypto)
