forebay_library(forebay_net PUBLIC forebay_base
                PRIVATE absl::strings Boost::headers CURL::libcurl OpenSSL::SSL OpenSSL::Crypto)
# It needs the kernel's tcp_info, which clashes with libc's.
set_source_files_properties(socket_meter.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
