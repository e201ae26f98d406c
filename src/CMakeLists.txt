foreach(folder base net auth amqp config relay sources/eventhubs sources/queue sources/http rows
               zerobus lakebase control admin app cli emulator)
  add_subdirectory(${folder})
endforeach()
