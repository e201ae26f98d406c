forebay_library(forebay_mqtt_broker PUBLIC forebay_format_sparkplug forebay_mqtt_messages
                PRIVATE Boost::headers OpenSSL::SSL OpenSSL::Crypto)
