forebay_library(forebay_test_support
                PUBLIC forebay_app forebay_config forebay_log GTest::gmock
                       nlohmann_json::nlohmann_json)
target_compile_definitions(forebay_test_support PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                                        BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
target_compile_options(forebay_test_support PRIVATE -O1)
