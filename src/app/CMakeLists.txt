forebay_library(forebay_app
                PUBLIC forebay_admin forebay_all_formats forebay_propose forebay_remote
                       forebay_sources forebay_table
                PRIVATE forebay_control forebay_heartbeat forebay_kinds forebay_lakebase
                        forebay_zerobus PkgConfig::systemd)
