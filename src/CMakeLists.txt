foreach(folder base net auth amqp config relay formats rows sources zerobus lakebase control
               admin remote heartbeat app cli emulator)
  add_subdirectory(${folder})
endforeach()
# A sanitizer's runtime cannot be linked statically.
if(NOT FOREBAY_SANITIZE)
  add_subdirectory(launcher)
endif()
