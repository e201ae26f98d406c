forebay_library(forebay_relay PUBLIC forebay_config forebay_log)

foreach(folder ledger space fleet checkpoint intake reduce delivery)
  add_subdirectory(${folder})
endforeach()
