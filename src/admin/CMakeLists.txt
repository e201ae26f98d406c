forebay_library(forebay_admin PUBLIC forebay_space
                PRIVATE forebay_net nlohmann_json::nlohmann_json prometheus-cpp::core)
forebay_embed(src/admin/page.html)
forebay_embed(src/admin/page.js)
target_compile_definitions(forebay_admin PRIVATE FOREBAY_VERSION="${PROJECT_VERSION}")
