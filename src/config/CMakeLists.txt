forebay_library(forebay_config PUBLIC forebay_net PRIVATE PkgConfig::toml PkgConfig::pq)
