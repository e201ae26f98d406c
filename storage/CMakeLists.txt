foreach(folder log rocks salvage export)
  add_subdirectory(${folder})
endforeach()
