forebay_library(forebay_propose PUBLIC forebay_rows
                PRIVATE forebay_format_json forebay_format_text forebay_route)
