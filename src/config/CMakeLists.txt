forebay_library(forebay_config PUBLIC forebay_net PRIVATE absl::strings PkgConfig::toml PkgConfig::pq)
