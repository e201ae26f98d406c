forebay_library(forebay_queue PUBLIC forebay_intake forebay_auth PRIVATE pugixml::pugixml)
