set(out ${PROJECT_BINARY_DIR}/generated/schemas)
file(GLOB schemas CONFIGURE_DEPENDS *.fbs)
foreach(schema ${schemas})
  get_filename_component(name ${schema} NAME_WE)
  add_custom_command(OUTPUT ${out}/${name}_generated.h
                     COMMAND ${FLATC} --cpp --scoped-enums -o ${out} ${schema}
                     DEPENDS ${schema})
  list(APPEND headers ${out}/${name}_generated.h)
endforeach()
add_library(forebay_schemas INTERFACE ${headers})
