set(out ${PROJECT_BINARY_DIR}/generated)
foreach(name zerobus flight control)
  set(files ${out}/proto/${name}.pb.cc ${out}/proto/${name}.grpc.pb.cc)
  add_custom_command(OUTPUT ${files} ${out}/proto/${name}.pb.h ${out}/proto/${name}.grpc.pb.h
                     COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out=${out}
                             --grpc_out=${out} --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN}
                             ${CMAKE_CURRENT_SOURCE_DIR}/${name}.proto
                     DEPENDS ${name}.proto)
  list(APPEND sources ${files})
endforeach()
add_library(forebay_proto STATIC ${sources})
target_link_libraries(forebay_proto PUBLIC forebay_common protobuf::libprotobuf PkgConfig::grpc)
