forebay_library(forebay_config PUBLIC forebay_base PRIVATE forebay_net PkgConfig::toml PkgConfig::pq)
