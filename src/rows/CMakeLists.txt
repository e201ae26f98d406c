forebay_library(forebay_rows PUBLIC forebay_relay forebay_config
                PRIVATE forebay_amqp protobuf::libprotobuf simdjson::simdjson)
