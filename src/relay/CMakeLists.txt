forebay_library(forebay_relay PUBLIC forebay_config forebay_log)

foreach(folder ledger space fleet checkpoint intake delivery)
  add_subdirectory(${folder})
endforeach()
