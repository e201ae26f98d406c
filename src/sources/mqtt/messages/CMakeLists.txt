forebay_library(forebay_mqtt_messages PUBLIC forebay_format_sparkplug forebay_sources
                PRIVATE nlohmann_json::nlohmann_json)
forebay_source_schema(forebay_mqtt_messages event.fbs)
