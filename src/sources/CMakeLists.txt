forebay_library(forebay_sources PUBLIC forebay_intake forebay_rows)

foreach(kind eventhubs queue http mqtt)
  add_subdirectory(${kind})
endforeach()
