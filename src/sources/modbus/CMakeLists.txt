forebay_library(forebay_modbus PUBLIC forebay_sources forebay_tags PRIVATE Boost::headers)
