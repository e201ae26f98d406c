forebay_library(forebay_queue PUBLIC forebay_auth forebay_sources
                PRIVATE forebay_schemas pugixml::pugixml)
