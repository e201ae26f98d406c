foreach(folder base net auth amqp config relay sources/eventhubs rows zerobus lakebase control cli
               emulator)
  add_subdirectory(${folder})
endforeach()
