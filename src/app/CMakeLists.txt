forebay_library(forebay_app
                PUBLIC forebay_admin forebay_all_formats forebay_propose forebay_sources
                       forebay_table
                PRIVATE forebay_control forebay_eventhubs forebay_heartbeat forebay_http
                        forebay_lakebase forebay_mqtt forebay_queue forebay_zerobus PkgConfig::systemd)
