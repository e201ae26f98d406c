forebay_library(forebay_queue PUBLIC forebay_relay forebay_net PRIVATE forebay_auth pugixml::pugixml)
