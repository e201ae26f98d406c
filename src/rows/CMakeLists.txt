forebay_library(forebay_rows PUBLIC forebay_delivery
                PRIVATE forebay_amqp forebay_intake protobuf::libprotobuf simdjson::simdjson)
