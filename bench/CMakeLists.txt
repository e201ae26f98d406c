find_package(benchmark REQUIRED)

add_executable(stages formats.cc stages.cc)
target_link_libraries(stages PRIVATE benchmark::benchmark_main forebay_amqp forebay_app forebay_rocks
                                     protobuf::libprotobuf)

add_executable(publishers publishers.cc)
target_link_libraries(publishers PRIVATE forebay_mqtt_messages)
