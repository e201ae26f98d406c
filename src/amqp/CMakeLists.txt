forebay_library(forebay_amqp PUBLIC forebay_base forebay_net PRIVATE ${PROTON})
