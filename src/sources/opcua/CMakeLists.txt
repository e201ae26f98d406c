# Where the system has no package of it, ./dev builds it here.
set(built ${PROJECT_SOURCE_DIR}/build/tools/open62541)
if(CMAKE_CROSSCOMPILING)
  string(APPEND built -arm64)
endif()
find_library(OPEN62541 open62541 HINTS ${built}/lib REQUIRED)
find_path(OPEN62541_HEADERS open62541/client.h HINTS ${built}/include REQUIRED)

forebay_library(forebay_opcua PUBLIC forebay_tags PRIVATE ${OPEN62541} OpenSSL::Crypto)
target_include_directories(forebay_opcua SYSTEM PRIVATE ${OPEN62541_HEADERS})
