forebay_library(forebay_formats PUBLIC forebay_config PRIVATE simdjson::simdjson)

# Each folder here is a format, whose target is forebay_format_FOLDER.
add_library(forebay_all_formats INTERFACE)
file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${lists})
  get_filename_component(folder ${list} DIRECTORY)
  get_filename_component(format ${folder} NAME)
  add_subdirectory(${format})
  target_link_libraries(forebay_all_formats INTERFACE forebay_format_${format})
endforeach()
