# Static, so that it needs no library of the host.
add_executable(forebay-launcher main.cc)
target_link_options(forebay-launcher PRIVATE -static -Wl,--gc-sections)
