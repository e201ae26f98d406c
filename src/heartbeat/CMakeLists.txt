forebay_library(forebay_heartbeat PUBLIC forebay_admin forebay_delivery forebay_remote forebay_table
                PRIVATE nlohmann_json::nlohmann_json)
forebay_embed(src/heartbeat/fleet.sql)
forebay_embed(src/heartbeat/fleet_alerts.sql)
target_compile_definitions(forebay_heartbeat PRIVATE FOREBAY_VERSION="${PROJECT_VERSION}")
