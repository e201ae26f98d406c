forebay_library(forebay_format_xml PUBLIC forebay_formats PRIVATE pugixml::pugixml)
