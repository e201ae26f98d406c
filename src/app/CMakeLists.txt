forebay_library(forebay_app
                PUBLIC forebay_admin forebay_sources
                PRIVATE forebay_control forebay_heartbeat forebay_kinds forebay_lakebase
                        forebay_zerobus PkgConfig::systemd)
