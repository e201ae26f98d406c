forebay_library(forebay_sources PUBLIC forebay_intake forebay_rows)

foreach(kind eventhubs queue http)
  add_subdirectory(${kind})
endforeach()
