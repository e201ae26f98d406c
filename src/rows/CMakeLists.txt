forebay_library(forebay_rows PUBLIC forebay_formats forebay_log)

foreach(folder route write convert reduce table propose)
  add_subdirectory(${folder})
endforeach()
