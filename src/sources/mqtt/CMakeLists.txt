forebay_library(forebay_mqtt
                PUBLIC forebay_format_sparkplug forebay_sources
                PRIVATE nlohmann_json::nlohmann_json
                        Boost::headers OpenSSL::SSL OpenSSL::Crypto)
forebay_source_schema(forebay_mqtt event.fbs)
