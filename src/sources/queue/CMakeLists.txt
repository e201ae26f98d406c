forebay_library(forebay_queue PUBLIC forebay_relay forebay_auth PRIVATE pugixml::pugixml)
