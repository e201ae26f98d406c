set(out ${PROJECT_BINARY_DIR}/generated)
set(generated ${out}/formats/sparkplug/sparkplug.pb)
add_custom_command(OUTPUT ${generated}.cc ${generated}.h
                   COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR}/src --cpp_out=${out}
                           ${CMAKE_CURRENT_SOURCE_DIR}/sparkplug.proto
                   DEPENDS sparkplug.proto)
add_library(forebay_sparkplug_proto STATIC ${generated}.cc)
target_link_libraries(forebay_sparkplug_proto PUBLIC forebay_common protobuf::libprotobuf)

forebay_library(forebay_format_sparkplug
                PUBLIC forebay_formats forebay_sparkplug_proto
                PRIVATE nlohmann_json::nlohmann_json)
