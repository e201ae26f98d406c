forebay_library(forebay_rows PUBLIC forebay_delivery
                PRIVATE protobuf::libprotobuf simdjson::simdjson)
