foreach(folder base net auth amqp config relay rows sources zerobus lakebase control admin
               heartbeat app cli emulator)
  add_subdirectory(${folder})
endforeach()
