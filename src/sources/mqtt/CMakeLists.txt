set(out ${PROJECT_BINARY_DIR}/generated)
add_custom_command(OUTPUT ${out}/sources/mqtt/sparkplug.pb.cc ${out}/sources/mqtt/sparkplug.pb.h
                   COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR}/src --cpp_out=${out}
                           ${CMAKE_CURRENT_SOURCE_DIR}/sparkplug.proto
                   DEPENDS sparkplug.proto)
add_library(forebay_sparkplug_proto STATIC ${out}/sources/mqtt/sparkplug.pb.cc)
target_link_libraries(forebay_sparkplug_proto PUBLIC forebay_common protobuf::libprotobuf)

forebay_library(forebay_mqtt
                PUBLIC forebay_sources
                PRIVATE forebay_sparkplug_proto nlohmann_json::nlohmann_json
                        Boost::headers OpenSSL::SSL OpenSSL::Crypto)
forebay_source_schema(forebay_mqtt event.fbs)
