forebay_library(forebay_zerobus PUBLIC forebay_auth forebay_delivery
                PRIVATE forebay_proto nlohmann_json::nlohmann_json)
