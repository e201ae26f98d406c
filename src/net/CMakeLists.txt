forebay_library(forebay_net PUBLIC forebay_base
                PRIVATE Boost::headers CURL::libcurl OpenSSL::SSL OpenSSL::Crypto)
# It needs the kernel's tcp_info, which clashes with libc's. The other two take long to compile.
set_source_files_properties(socket_meter.cc byte_stream.cc http_server.cc
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
