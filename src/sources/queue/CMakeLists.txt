forebay_library(forebay_queue PUBLIC forebay_auth forebay_sources
                PRIVATE pugixml::pugixml)
forebay_source_schema(forebay_queue event.fbs)
