find_package(benchmark REQUIRED)

add_executable(stages stages.cc)
target_link_libraries(stages PRIVATE benchmark::benchmark_main forebay_amqp forebay_app forebay_rocks)
