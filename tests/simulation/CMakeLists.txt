forebay_library(forebay_simulation
                PUBLIC forebay_control forebay_delivery forebay_intake forebay_mqtt forebay_opcua
                       forebay_test_support)
