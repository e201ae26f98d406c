forebay_library(forebay_lakebase PUBLIC forebay_delivery
                PRIVATE forebay_auth nlohmann_json::nlohmann_json PkgConfig::pqxx PkgConfig::pq)
forebay_embed(sql/lakebase/001_checkpoints.sql)
forebay_embed(sql/lakebase/002_ownership.sql)
forebay_embed(sql/lakebase/003_logs.sql)
forebay_embed(sql/lakebase/004_gateway_names.sql)
forebay_embed(sql/lakebase/005_fingerprints.sql)
