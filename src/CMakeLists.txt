foreach(folder base net auth amqp config relay formats rows sources zerobus lakebase control
               admin heartbeat app cli emulator)
  add_subdirectory(${folder})
endforeach()
