# forebay_source_schema(TARGET NAME.fbs): TARGET may then include "sources/FOLDER/NAME_generated.h".
function(forebay_source_schema target schema)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR})
  set(out ${PROJECT_BINARY_DIR}/generated/${folder})
  get_filename_component(name ${schema} NAME_WE)
  add_custom_command(OUTPUT ${out}/${name}_generated.h
                     COMMAND ${FLATC} --cpp --scoped-enums --keep-prefix -I ${PROJECT_SOURCE_DIR}/src
                             -o ${out} ${CMAKE_CURRENT_SOURCE_DIR}/${schema}
                     DEPENDS ${schema} ${PROJECT_SOURCE_DIR}/src/sources/pair.fbs)
  target_sources(${target} PRIVATE ${out}/${name}_generated.h)
endfunction()

forebay_library(forebay_sources PUBLIC forebay_intake forebay_rows)
forebay_source_schema(forebay_sources pair.fbs)

add_subdirectory(tags)

# Each other folder here is a kind of source, and defines the target forebay_FOLDER.
add_library(forebay_kinds INTERFACE)
file(GLOB kinds CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */kind.h)
list(TRANSFORM kinds REPLACE /kind.h "")
foreach(kind ${kinds})
  add_subdirectory(${kind})
  target_link_libraries(forebay_kinds INTERFACE forebay_${kind})
endforeach()
